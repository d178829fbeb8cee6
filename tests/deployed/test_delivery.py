"""Each way in, and each way out."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from emulator import Emulator, eventually
from stack import TOPIC_PREFIX, Stack, new_address, new_event


def test_an_event_published_to_sns_becomes_an_email(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    event = new_event("OrderShipped", {"email": address})
    stack.publish(event)

    [message] = stack.finished_messages(event)
    assert (message["status"], message["attemptCount"]) == ("sent", 1)
    [email] = aws.emails_to(address)
    assert "no-reply@example.com" in email["Source"]
    assert email["Subject"] == "Order 7 has shipped"
    assert email["BodyText"].strip() == "Order 7 is on its way."


def test_a_duplicate_sends_nothing(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    event = new_event("OrderShipped", {"email": address})
    stack.publish(event)
    first = stack.finished_messages(event)

    for _ in range(3):
        stack.publish(event)
    assert stack.request("/events", event)[0] == 200
    stack.wait_until_drained("IntakeQueue")

    assert stack.finished_messages(event) == first
    assert len(aws.emails_to(address)) == 1
    assert stack.dead_letters(event) == []


def test_an_event_posted_over_http_is_delivered(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    event = new_event("OrderShipped", {"email": address})
    assert stack.request("/events", event, keyed=False)[0] == 401
    assert stack.request("/events", event)[0] == 202

    [message] = stack.finished_messages(event)
    assert message["status"] == "sent"
    assert len(aws.emails_to(address)) == 1


def test_an_event_too_large_for_one_item_is_delivered(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    event = new_event("OrderShipped", {"email": address})
    event["data"]["manifest"] = "crate " * 100_000
    assert stack.request("/events", event)[0] == 202
    assert stack.request("/events", event)[0] == 200
    assert stack.request("/events", event | {"data": {"to": {"email": address}}})[0] == 409

    stack.finished_messages(event)
    assert len(aws.emails_to(address)) == 1


def test_an_operator_can_force_a_second_send(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    event = new_event("OrderShipped", {"email": address})
    stack.publish(event)
    [message] = stack.finished_messages(event)

    status, answer = stack.request(f"/notifications/{message['id']}/retry?force=true", {})
    assert (status, answer["delivered"]) == (200, True)
    assert len(aws.emails_to(address)) == 2


def test_tocsin_send_reaches_a_deployed_stack(aws: Emulator, stack: Stack, tmp_path: Path) -> None:
    address = new_address()
    file = tmp_path / "event.json"
    file.write_text(json.dumps(new_event("OrderShipped", {"email": address})))
    stack.tocsin("send", file)

    eventually("the email", lambda: aws.emails_to(address))


def test_a_fifo_topic_is_delivered_in_order(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    for number in range(5):
        event = new_event("PaymentTaken", {"email": address}, number, source="payments")
        stack.publish(
            event, "payments.fifo", MessageGroupId="account-1", MessageDeduplicationId=event["id"]
        )

    eventually("five emails", lambda: len(aws.emails_to(address)) >= 5)
    subjects = [email["Subject"] for email in aws.emails_to(address)]
    assert subjects == [f"Payment {number}" for number in range(5)]


def test_an_sms_is_sent(aws: Emulator, stack: Stack) -> None:
    event = new_event("CodeRequested", {"phone": "+12025550142"}, 4711)
    stack.publish(event)

    [message] = stack.finished_messages(event)
    assert message["status"] == "sent"
    assert aws.texts_to("+12025550142") == ["Your code is 4711"]


# No push can succeed here: the endpoints that ministack makes do not have ARNs of AWS's shape.
def test_a_push_endpoint_that_sns_does_not_know_is_suppressed(stack: Stack) -> None:
    endpoint = TOPIC_PREFIX + "endpoint/GCM/shop/uninstalled"
    event = new_event("CourierNearby", {"pushEndpoint": endpoint})
    stack.publish(event)

    [message] = stack.finished_messages(event)
    assert (message["status"], message["attemptCount"]) == ("failed", 1)
    eventually(
        "the suppression",
        lambda: endpoint in [each["address"] for each in stack.get("/suppressions")],
    )


def test_an_event_posted_over_http_cancels_a_waiting_message(stack: Stack) -> None:
    to = {"email": new_address()}
    reminder = new_event("CartLeft", to, 31)
    assert stack.request("/events", reminder)[0] == 202
    [message] = stack.get(f"/notifications?eventId={reminder['id']}")
    assert message["status"] == "pending"

    assert stack.request("/events", new_event("CartBought", to, 31))[0] == 202
    [message] = stack.finished_messages(reminder)
    assert message["status"] == "cancelled"


@pytest.fixture
def flaky_webhook() -> Iterator[tuple[str, list]]:
    """An endpoint that fails twice, and the (id, body) of each call to it."""
    calls = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            calls.append((self.headers["webhook-id"], json.loads(body)))
            self.send_response(503 if len(calls) <= 2 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/stock", calls
        server.shutdown()


def test_a_webhook_that_fails_twice_is_delivered_on_attempt_three(
    stack: Stack, flaky_webhook: tuple[str, list]
) -> None:
    url, calls = flaky_webhook
    event = new_event("StockChanged", {"webhookUrl": url})
    stack.publish(event)

    [message] = stack.finished_messages(event)
    assert (message["status"], message["attemptCount"]) == ("sent", 3)
    attempts = stack.get(f"/notifications/{message['id']}/attempts")
    assert [attempt["status"] for attempt in attempts] == ["failed", "failed", "sent"]
    webhook_id = calls[0][0]
    assert webhook_id
    assert calls == [(webhook_id, {"left": 7})] * 3
