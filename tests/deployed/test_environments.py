"""A second stack from the same catalog."""

from pathlib import Path

import pytest

from emulator import Emulator, eventually
from stack import Stack, new_address, new_event


@pytest.fixture(scope="module")
def staging(aws: Emulator, bundle: Path) -> Stack:
    return Stack(aws, bundle, "staging", env="staging")


def test_staging_writes_only_to_its_own_list(aws: Emulator, staging: Stack) -> None:
    colleague, customer = new_address("staff.example.com"), new_address()
    event = new_event("OrderShipped", [{"email": colleague}, {"email": customer}])
    staging.publish(event, "staging-orders")

    messages = staging.finished_messages(event, 2)
    assert sorted(message["status"] for message in messages) == ["sent", "skipped"]
    assert [email["Source"] for email in aws.emails_to(colleague)] == ["staging@example.com"]
    assert aws.emails_to(customer) == []


# Last in the file, since it uses the stack up.
def test_the_table_outlives_its_stack(aws: Emulator, staging: Stack) -> None:
    cloudformation = aws.client("cloudformation")
    stack_id = cloudformation.describe_stacks(StackName=staging.name)["Stacks"][0]["StackId"]
    aws.deleted_stacks.append(staging.name)
    cloudformation.delete_stack(StackName=stack_id)

    def deleted() -> bool:
        [described] = cloudformation.describe_stacks(StackName=stack_id)["Stacks"]
        return described["StackStatus"] == "DELETE_COMPLETE"

    eventually("the stack to be deleted", deleted)
    assert aws.client("dynamodb").scan(TableName=staging.outputs["TableName"])["Items"]
