"""A stack with markup in every field that a user supplies, and the pages that show them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from dev import Dev
from morning import event, write
from receiver import Receiver

TAGS = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;"
AWKWARD = "W" * 70 + " \u202eברכה مرحبا"


def marked(field: str) -> str:
    return f"{field}{TAGS}{AWKWARD}"


TENANT, SOURCE, TYPE, PERSON, EVENT = map(marked, ["tenant", "source", "type", "person", "event"])


def catalog(listener: str) -> dict[str, str]:
    def text(value: str) -> str:
        return json.dumps(value, ensure_ascii=False)

    html = f"""<html><head><link rel="preconnect" href="{listener}">
        <link rel="stylesheet" href="{listener}/sheet"><style>@import "{listener}/import";</style>
        <meta http-equiv="refresh" content="0; url={listener}/refresh"></head>
        <body style="background: url({listener}/background)">
        <h1 style="color: rgb(0, 128, 0)">Styled</h1><p>{{{{ data.text }}}}</p>
        <script>document.body.textContent = "ran"; fetch("{listener}/script")</script>
        <img src="{listener}/pixel" onerror="document.body.textContent = 'ran'">
        <iframe src="{listener}/frame"></iframe><a href="{listener}/link">Follow</a>"""
    example = event(
        SOURCE, TYPE, "example", {"to": {"email": "a@example.com"}, "text": marked("text")}
    )
    return {
        "tocsin.toml": f"""
            [sources.{text(SOURCE)}]
            [email]
            from = {text('"<script>alert(3)</script>" <no-reply@example.com>')}
            [retry]
            schedule = ["1m"]
            [webhook]
            allow_networks = ["127.0.0.0/8"]
            [categories.news]
            label = {text(marked("label"))}""",
        "marked/event.toml": f"""
            type = {text(TYPE)}
            source = {text(SOURCE)}
            expect_every = "10m"
            [[notify]]
            name = {text(marked("rule"))}
            to = "data.to"
            channels = ["email", "inbox", "webhook"]
            category = "news"
            subject = "{{{{ data.text }}}}"
            body = "{{{{ data.text }}}}"
            html = {text(html)}""",
        "marked/examples/example<img src=x onerror=alert(4)>.json": json.dumps(example),
    }


@dataclass
class Marked:
    dev: Dev
    key: str
    #: What the message's HTML tries to reach.
    listener: Receiver
    #: By name: the page, its query, and the fields whose markup it must show as text.
    pages: dict[str, tuple[str, dict[str, str], list[str]]]


@contextmanager
def marked_up(folder: Path) -> Iterator[Marked]:
    with (
        Receiver() as listener,
        Receiver() as receiver,
        Dev(write(folder / "catalog", catalog(listener.url)), folder) as dev,
    ):
        receiver.status, receiver.reply = 500, marked("reply")
        scope = f"?tenant={quote(TENANT, safe='')}"
        person = f"/recipients/{quote(PERSON, safe='')}"
        addresses = {
            "email": "o'neil&amp@example.com",
            "webhookUrl": f"{receiver.url}/?{TAGS}".replace(" ", "+"),
        }
        dev.call("PUT", person + scope, {"name": marked("name"), **addresses})
        dev.call("PUT", f"{person}/preferences{scope}", {"news": {"sms": False}})
        dev.call(
            "POST", f"/suppressions{scope}", {"address": f"https://example.com/{'W' * 200}?<b>"}
        )
        chain = {"correlationid": marked("correlation"), "causationid": marked("cause")}
        data = {"to": PERSON, "text": marked("text")}
        dev.call("POST", "/events", event(SOURCE, TYPE, EVENT, data, tenant=TENANT, **chain))
        stray = event(SOURCE, marked("stray"), marked("letter"), data, tenant=TENANT)
        dev.call("POST", "/dev/queue", json.dumps(stray, ensure_ascii=False))
        dev.call("POST", "/dev/queue", marked("body"))
        dev.advance("1h")
        [letter] = dev.call("GET", "/dead-letters?reason=malformed")
        dev.call("PUT", f"/dead-letters/{letter['id']}/correction", marked("correction"))
        job = dev.call("POST", "/dead-letters/replay", {"type": marked("stray")})["job"]
        dev.call(
            "POST",
            "/pauses",
            {"tenant": TENANT, "type": TYPE, "channel": "sms", "note": marked("note")},
        )
        [email] = dev.call("GET", "/notifications?channel=email")
        key = dev.call("POST", "/keys", {"role": "admin", "name": marked("key")})["key"]

        failed = {"reason": "retries_exhausted", "type": TYPE, "channel": "webhook"}
        dead = {"kind": "letters", "reason": "unknown_type", "type": marked("stray")}
        pages = {
            "overview": ("overview", {}, ["type", "stray", "key", "tenant"]),
            "failures": ("failures", {}, ["type", "stray", "reply"]),
            "cause": ("cause", failed, ["type", "person", "event", "reply"]),
            "cause-letters": ("cause", dead, ["stray", "letter"]),
            "letter": ("letter", {"id": letter["id"]}, ["body", "correction"]),
            "search": ("search", {"id": PERSON}, ["person", "event"]),
            "timeline": ("search", {"id": EVENT}, ["source", "rule", "correlation", "cause"]),
            "not-found": ("search", {"id": marked("query")}, ["query"]),
            "messages": ("messages", {}, ["person", "type", "event"]),
            "message": ("message", {"id": email["id"]}, ["person", "rule", "text"]),
            "recipients": ("recipients", {}, ["person", "name"]),
            "recipient": ("recipient", {"id": PERSON, "of": TENANT}, ["name", "event"]),
            "suppressions": ("suppressions", {"tenant": TENANT}, ["tenant"]),
            "map": ("map", {}, ["source", "type"]),
            "templates": ("templates", {}, ["type", "rule", "text"]),
            "mail": ("mail", {}, ["text"]),
            "jobs": ("jobs", {}, ["stray"]),
            "job": ("job", {"id": job["id"]}, ["stray"]),
            "pauses": ("pauses", {}, ["type", "note"]),
            "audit": ("audit", {}, ["person", "stray"]),
        }
        yield Marked(dev, key, listener, pages)
