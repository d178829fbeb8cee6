"""What SES reports after it has accepted an email. The tests publish in its place."""

import json

from emulator import Emulator, eventually
from stack import Stack, new_address, new_event


def test_a_bounce_fails_the_message_and_suppresses_the_address(aws: Emulator, stack: Stack) -> None:
    address = new_address()
    event = new_event("OrderShipped", {"email": address})
    stack.publish(event)
    [message] = stack.finished_messages(event)
    assert message["status"] == "sent"

    bounce = {
        "eventType": "Bounce",
        "mail": {"destination": [address], "tags": {"tocsin-message": [message["id"]]}},
        "bounce": {
            "bounceType": "Permanent",
            "bounceSubType": "General",
            "bouncedRecipients": [{"emailAddress": address}],
        },
    }
    aws.client("sns").publish(TopicArn=stack.resource("FeedbackTopic"), Message=json.dumps(bounce))

    path = f"/notifications/{message['id']}"
    eventually("the bounce", lambda: stack.get(path)["status"] == "failed")
    assert stack.get(path)["reasonCode"] == "bounced"
    [entry] = [each for each in stack.get("/suppressions") if each["address"] == address]
    assert entry["cause"] == "bounce"

    later = new_event("OrderShipped", {"email": address})
    stack.publish(later)
    [message] = stack.finished_messages(later)
    assert (message["status"], message["reasonCode"]) == ("skipped", "suppressed")
    assert len(aws.emails_to(address)) == 1


def test_the_senders_configuration_set_reports_to_the_topic(aws: Emulator, stack: Stack) -> None:
    for function in ("Consumer", "Retrier", "Admin"):
        settings = aws.client("lambda").get_function_configuration(
            FunctionName=stack.resource(function)
        )
        [destination] = aws.client("sesv2").get_configuration_set_event_destinations(
            ConfigurationSetName=settings["Environment"]["Variables"]["TOCSIN_CONFIGURATION_SET"]
        )["EventDestinations"]
        assert destination["SnsDestination"]["TopicArn"] == stack.resource("FeedbackTopic")
        kinds = {kind.lower() for kind in destination["MatchingEventTypes"]}
        assert kinds == {"bounce", "complaint", "reject"}
