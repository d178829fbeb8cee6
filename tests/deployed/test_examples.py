"""The repository's own catalog, with each example published where production would publish it."""

import base64
import hmac
import json
import re
import time
import tomllib
import uuid
from functools import partial
from pathlib import Path

import pytest

from emulator import ROOT, Emulator, eventually
from stack import TOPIC_PREFIX, Stack

CATALOG = ROOT / "catalog"
EXAMPLES = sorted(CATALOG.glob("**/examples/*.json"))
SETTINGS = tomllib.loads((CATALOG / "tocsin.toml").read_text())
SOURCES = {
    name: source | SETTINGS["env"]["prod"].get("sources", {}).get(name, {})
    for name, source in SETTINGS["sources"].items()
}
SIGNING_KEY = b"the key that signs the examples."
SECRET = "whsec_" + base64.b64encode(SIGNING_KEY).decode()


def topic_of(source: dict) -> str:
    """In the emulator's account and region, and apart from the other stacks' topics."""
    return "shop-" + source["topic"].rpartition(":")[2]


def emulated_environment() -> str:
    """Production's addresses. It allows no URL and no SMTP, so nothing leaves the emulator."""
    phones = {phone for path in EXAMPLES for phone in re.findall(r'"(\+\d+)"', path.read_text())}
    lines = [
        "[env.emulated]",
        f"only_to = {json.dumps(['@example.com', *sorted(phones)])}",
        'email.providers = ["ses"]',
    ]
    for name, source in SOURCES.items():
        if "topic" in source:
            lines.append(f'sources."{name}".topic = "{TOPIC_PREFIX}{topic_of(source)}"')
        if "bus" in source:
            lines.append(f'sources."{name}".bus = "{source["bus"]}"')
    return "\n" + "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def shop(aws: Emulator, bundle: Path) -> Stack:
    for topic in {topic_of(source) for source in SOURCES.values() if "topic" in source}:
        aws.client("sns").create_topic(Name=topic)
    for bus in {source["bus"] for source in SOURCES.values() if "bus" in source} - {"default"}:
        aws.client("events").create_event_bus(Name=bus)
    for name in {source["webhook"]["secret"] for source in SOURCES.values() if "webhook" in source}:
        aws.client("secretsmanager").create_secret(Name=f"tocsin/shop/{name}", SecretString=SECRET)

    return Stack(aws, bundle, "shop", "emulated", CATALOG, emulated_environment())


def signed(scheme: str, delivery: str, kind: str, body: str) -> dict[str, str]:
    if scheme == "github":
        mac = hmac.digest(SECRET.encode(), body.encode(), "sha256")
        return {
            "X-GitHub-Delivery": delivery,
            "X-GitHub-Event": kind.partition(".")[0],
            "X-Hub-Signature-256": f"sha256={mac.hex()}",
        }
    now = str(int(time.time()))
    mac = hmac.digest(SIGNING_KEY, f"{delivery}.{now}.{body}".encode(), "sha256")
    return {
        "Webhook-Id": delivery,
        "Webhook-Timestamp": now,
        "Webhook-Signature": f"v1,{base64.b64encode(mac).decode()}",
    }


def publish(shop: Stack, name: str, kind: str, body: str) -> str:
    """Answers the transport's id for it, which stands in for an event's own."""
    source, client = SOURCES[name], shop.aws.client
    if "topic" in source:
        topic = TOPIC_PREFIX + topic_of(source)
        return client("sns").publish(TopicArn=topic, Message=body)["MessageId"]
    if "bus" in source:
        sender = source.get("bus_sources", [name])[0]
        entry = {"EventBusName": source["bus"], "Source": sender, "DetailType": kind}
        [taken] = client("events").put_events(Entries=[entry | {"Detail": body}])["Entries"]
        return taken["EventId"]
    if source.get("direct"):
        queue = shop.outputs["IntakeQueueUrl"]
        return client("sqs").send_message(QueueUrl=queue, MessageBody=body)["MessageId"]

    delivery = str(uuid.uuid4())
    if "webhook" in source:
        path = f"/events/webhook/{name}"
        headers = signed(source["webhook"]["scheme"], delivery, kind, body)
    else:
        path = f"/events?source={name}"
        headers = {"Authorization": f"Bearer {shop.key}", "Idempotency-Key": delivery}
    headers["Content-Type"] = "application/json"
    status, _, answer = shop.call("POST", path, headers, body.encode())
    assert status == 202, answer
    return delivery


def test_every_type_has_an_example() -> None:
    types = {path.parent for path in CATALOG.glob("**/event.toml")}
    assert types
    assert types == {path.parents[1] for path in EXAMPLES}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_an_example_published_at_its_address_makes_messages(shop: Stack, example: Path) -> None:
    declared = tomllib.loads((example.parents[1] / "event.toml").read_text())
    body = example.read_text()
    delivery = publish(shop, declared["source"], declared["type"], body)
    event = json.loads(body)
    event_id = event.get("id", delivery) if "specversion" in event else delivery

    def recorded() -> dict | None:
        assert shop.get("/dead-letters") == []
        status, ledger = shop.request(f"/notifications/processed/{event_id}")
        is_whole = status == 200 and ledger["messagesRecorded"] == ledger["messageCount"]
        return ledger if is_whole else None

    ledger = eventually("the event to be recorded", recorded)
    assert ledger["source"] == declared["source"]
    if "notify" not in declared and "cancels" in declared:
        return

    def looked_at() -> list[dict]:
        messages = shop.get(f"/notifications?eventId={event_id}")
        # One that is delayed, or waits for a digest or a fallback, says why.
        is_new = any(each["status"] != "sent" and not each["reason"] for each in messages)
        return [] if is_new else messages

    assert ledger["messageCount"] > 0, ledger["reason"]
    messages = eventually("its messages to be sent or put off", looked_at)
    for message in messages:
        assert message["status"] != "failed", message
        assert message["attemptCount"] == 0 or message["status"] == "sent", message
    assert any(each["status"] in ("sent", "pending") for each in messages), messages


def test_the_payloads_in_events_match_what_is_stored(aws: Emulator, shop: Stack) -> None:
    no_failures = {"batchItemFailures": []}
    assert shop.invoke("consumer", shop.payload("consumer")) == no_failures
    assert shop.invoke("ingest", shop.payload("ingest"))["statusCode"] == 202

    [change] = shop.payload("relay")["Records"]
    [hint] = shop.payload("retrier")["Records"]
    keys = change["dynamodb"]["Keys"]
    assert "Item" in aws.client("dynamodb").get_item(TableName=shop.outputs["TableName"], Key=keys)
    assert json.loads(hint["body"]) == {name: value["S"] for name, value in keys.items()}
    for function in ("relay", "retrier"):
        assert shop.invoke(function, shop.payload(function)) == no_failures

    shop.invoke("scheduler", shop.payload("scheduler"))
    assert shop.invoke("admin", shop.payload("admin"))["statusCode"] == 200
    assert shop.get("/dead-letters") == []
    for address in ("queued@example.com", "posted@example.com"):
        eventually(f"the email to {address}", partial(aws.emails_to, address))
