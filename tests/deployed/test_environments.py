"""A second stack from the same catalog."""

from emulator import Emulator
from stack import Stack, new_address, new_event


def test_staging_writes_only_to_its_own_list(aws: Emulator, staging: Stack) -> None:
    colleague, customer = new_address("staff.example.com"), new_address()
    event = new_event("OrderShipped", [{"email": colleague}, {"email": customer}])
    staging.publish(event, "staging-orders")

    messages = staging.finished_messages(event, 2)
    assert sorted(message["status"] for message in messages) == ["sent", "skipped"]
    assert [email["Source"] for email in aws.emails_to(colleague)] == ["staging@example.com"]
    assert aws.emails_to(customer) == []
