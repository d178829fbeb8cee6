"""What is timed. Each feature is given a fresh stack and a size, and checks its own result."""

import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager

from playwright.sync_api import sync_playwright

from stack import KEY, RULE, SETTINGS, Stack, event, events, person, write_type

# Times a block, under a name.
Timer = Callable[[str], AbstractContextManager[None]]
Feature = Callable[[Stack, int, Timer], None]

ROUTES = {"queue": "/dev/queue", "HTTP": "/events"}


def intake(what: str, padding: int) -> Feature:
    def feature(stack: Stack, size: int, timed: Timer) -> None:
        for interface, path in ROUTES.items():
            bodies = events("Plain", size, padding)
            with timed(f"{what}, by {interface}"):
                stack.post_each(path, bodies)
        stack.expect("sentMessages", size * 2)

    return feature


def repeats(stack: Stack, size: int, timed: Timer) -> None:
    one = event("Plain", person(0))
    for interface, path in ROUTES.items():
        with timed(f"Repeats of one event, by {interface}"):
            stack.post_each(path, [one] * size)
    stack.expect("sentMessages", 1)


def sending(stack: Stack, size: int, timed: Timer) -> None:
    many = events("Plain", size)
    files = {f"{at}.json": many[at : at + 500] for at in range(0, size, 500)}
    for name, batch in files.items():
        (stack.folder / name).write_text(json.dumps(batch))
    with timed("Events, by `tocsin send`"):
        stack.tocsin("send", *files)
        stack.advance("0s")
    stack.expect("sentMessages", size)


def fan_out(stack: Stack, size: int, timed: Timer) -> None:
    with timed("Recipients named in one event"):
        stack.post_each("/dev/queue", [event("Plain", [person(n) for n in range(size)])])
    stack.expect("sentMessages", size)


def people(stack: Stack, size: int, timed: Timer) -> None:
    rows = (";".join(person(n).values()) for n in range(size))
    (stack.folder / "people.csv").write_text("\ufeffID;Name;Email\r\n" + "\r\n".join(rows))
    with timed("Rows, by `tocsin recipients import --group`"):
        stack.tocsin("recipients", "import", "people.csv", "--group", "all")
    with timed("Recipients, by `tocsin export`"):
        assert stack.tocsin("export", "recipients").count("\n") == size + 1
    with timed("Members of a group"):
        stack.post_each("/events", [event("Plain", {"group": "all"})])
    stack.expect("sentMessages", size)


def one_person(stack: Stack, size: int, timed: Timer) -> None:
    def to_them(kind: str) -> list[dict[str, object]]:
        return [event(kind, person(0), n) for n in range(size)]

    with timed("Ordered events for one person"):
        stack.post_each("/dev/queue", ([one] for one in to_them("Ordered")))
    ordered = stack.call("GET", "/notifications/stats")
    assert ordered["sentMessages"] + ordered["skippedMessages"] == size
    with timed("Events in digests for one person"):
        stack.load(to_them("Digest"))
        stack.advance("1h")
    assert stack.call("GET", "/notifications?status=pending") == []
    stack.load(to_them("Later"))
    with timed("Messages cancelled by one key"):
        while not stack.call("POST", "/notifications/cancel", {"key": "all"})["done"]:
            pass
    stack.expect("cancelledMessages", size)
    with timed("Messages of one person, times three, erased"):
        stack.tocsin("recipients", "erase", "p-0")


def repair(stack: Stack, size: int, timed: Timer) -> None:
    stack.load([event("Plain", person(n, "reject.fail.test")) for n in range(size)])
    stack.load(events("New", size), "/events/forward")
    write_type(stack.folder / "catalog", "New", RULE)
    with timed("Failures and dead letters, each, in `tocsin status`"):
        stack.tocsin("status")
    for what, command in [("Failed messages", "retry"), ("Dead letters", "dlq replay")]:
        with timed(f"{what}, by `tocsin {command} --dry-run`"):
            assert f"{size} records matched" in stack.tocsin(*command.split(), "--dry-run")
        with timed(f"{what}, by `tocsin {command} --rate 1000`"):
            stack.tocsin(*command.split(), "--all", "--rate", "1000")
            stack.advance("0s")
    stack.expect("deliveryAttempts", size * 3)


def pause(stack: Stack, size: int, timed: Timer) -> None:
    stack.tocsin("pause", "--all")
    stack.load(events("Plain", size))
    with timed("Paused messages, resumed"):
        stack.call("POST", "/pauses/resume", {})
        stack.advance("30s")
    stack.expect("sentMessages", size)


def catalog(stack: Stack, size: int, timed: Timer) -> None:
    folder = stack.folder / "large"
    for number in range(size):
        write_type(folder, f"Type{number}", RULE)
        schema = {"type": "object", "required": ["to", "note"], "title": str(number)}
        (folder / f"Type{number}/v1.schema.json").write_text(json.dumps(schema))
        (folder / f"Type{number}/examples").mkdir()
        example = event("", person(number))["data"]
        (folder / f"Type{number}/examples/one.json").write_text(json.dumps(example))
    (folder / "tocsin.toml").write_text(SETTINGS)
    for command in ["check", "map"]:
        with timed(f"Types, by `tocsin {command}`"):
            stack.tocsin(command, "large")


def stored(stack: Stack, size: int, timed: Timer) -> None:
    for _ in range(size // 5000):
        stack.load(events("Plain", 5000), "/dev/queue")
    stack.advance("2m")
    stack.stop()
    with timed("Stored: `tocsin dev` starts"):
        stack.start()
    more = events("Plain", 1000)
    with timed("Stored: 1,000 more events"):
        stack.post_each("/dev/queue", more)
    stack.expect("sentMessages", size + 1000)
    for command in ["why EVENT", "why p-7", "status", "stats --by date,type", "messages"]:
        with timed(f"Stored: `tocsin {command}`"):
            stack.tocsin(*command.replace("EVENT", more[0]["id"]).split())
    console(stack, more[0]["id"], timed)
    with timed("Messages, by `tocsin export`"):
        assert stack.tocsin("export", "messages").count("\n") == size + 1001
    stack.advance("1s")
    with timed("Events, by `tocsin export archive`"):
        assert stack.tocsin("export", "archive", "--json").count("\n") == size + 1000


def console(stack: Stack, event_id: str, timed: Timer) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        context = browser.new_context(base_url=stack.url)
        context.request.post("/console/session", headers={"Authorization": f"Bearer {KEY}"})
        for route in ["overview", f"search?id={event_id}", "messages", "failures", "map", "mail"]:
            page = context.new_page()
            with timed(f"Stored: the console's {route.split('?')[0]} page"):
                page.goto(f"/console#/{route}")
                assert "could not" not in page.locator("main h1").inner_text()


def purge(stack: Stack, size: int, timed: Timer) -> None:
    stack.load(events("Plain", size))
    with timed("Events, by `tocsin purge --archive --rate 1000`"):
        said = stack.tocsin("purge", "--until", "0s", "--archive", "old.jsonl", "--rate", "1000")
    assert said.startswith(f"{size} records purged"), said


# With its usual size.
FEATURES: dict[str, tuple[Feature, int]] = {
    "small": (intake("Events", 0), 1000),
    "sending": (sending, 1000),
    "medium": (intake("25 KB events", 25_000), 100),
    "large": (intake("900 KB events", 900_000), 3),
    "repeats": (repeats, 1000),
    "fan-out": (fan_out, 1000),
    "people": (people, 2000),
    "one-person": (one_person, 200),
    "repair": (repair, 1000),
    "pause": (pause, 1000),
    "purge": (purge, 1000),
    "catalog": (catalog, 50),
    "stored": (stored, 10_000),
}
