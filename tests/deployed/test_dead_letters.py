"""Both roads to a dead letter, and the way back."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from emulator import Emulator, eventually
from stack import Stack, new_address, new_event


def test_an_unknown_type_is_replayed_once_the_catalog_has_it(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    event = new_event("OrderRefunded", {"email": address})
    stack.publish(event)
    [dead_letter] = eventually("the dead letter", lambda: stack.dead_letters(event))
    assert dead_letter["reason"] == "unknown_type"

    shutil.copytree(Path(__file__).parent / "later", stack.catalog, dirs_exist_ok=True)
    stack.deploy()
    assert aws.emails_to(address) == []
    stack.tocsin("dlq", "replay", "--reason", "unknown_type")

    stack.finished_messages(event)
    assert [email["Subject"] for email in aws.emails_to(address)] == ["Order 7 was refunded"]
    eventually("the dead letter to close", lambda: not stack.dead_letters(event))


@contextmanager
def consumer_cut_off_from_the_table(aws: Emulator, stack: Stack) -> Iterator[None]:
    iam = aws.client("iam")
    policy = {"RoleName": stack.resource("ConsumerRole"), "PolicyName": "outage"}
    denial = {"Effect": "Deny", "Action": "dynamodb:*", "Resource": "*"}
    document = json.dumps({"Version": "2012-10-17", "Statement": [denial]})
    iam.put_role_policy(**policy, PolicyDocument=document)
    try:
        yield
    finally:
        iam.delete_role_policy(**policy)


@contextmanager
def impatient_intake_queue(aws: Emulator, stack: Stack) -> Iterator[None]:
    """The template's own redrive policy, in five seconds instead of half an hour."""
    sqs, url = aws.client("sqs"), stack.outputs["IntakeQueueUrl"]
    usual = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["VisibilityTimeout"])
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"VisibilityTimeout": "1"})
    try:
        yield
    finally:
        sqs.set_queue_attributes(QueueUrl=url, Attributes=usual["Attributes"])


def test_an_event_that_keeps_failing_is_redriven_and_replayed(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    event = new_event("OrderShipped", {"email": address})
    with impatient_intake_queue(aws, stack), consumer_cut_off_from_the_table(aws, stack):
        stack.publish(event)
        [dead_letter] = eventually("the dead letter", lambda: stack.dead_letters(event))
    assert dead_letter["reason"] == "exhausted"
    assert aws.emails_to(address) == []
    stack.wait_until_drained("IntakeQueue")
    stack.wait_until_drained("IntakeDeadQueue")

    stack.tocsin("dlq", "replay", dead_letter["id"])

    stack.finished_messages(event)
    assert len(aws.emails_to(address)) == 1
    eventually("the dead letter to close", lambda: not stack.dead_letters(event))
