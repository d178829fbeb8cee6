"""Sessions, roles, tenants and the keyboard; and that a repair does only what it showed."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Locator, expect

from console import Console
from dev import Dev
from morning import Morning, bad_morning, event


@pytest.fixture
def morning(tmp_path: Path) -> Iterator[Morning]:
    with bad_morning(tmp_path, failed=3, dead=2) as morning:
        yield morning


def new_key(dev: Dev, **terms: str) -> dict[str, str]:
    return dev.call("POST", "/keys", terms)


def ship(morning: Morning, name: str, via: str = "/events", **more: str) -> None:
    data = {
        "shipment": 9,
        "customers": {"id": name, "webhookUrl": f"{morning.receiver.url}/{name}"},
    }
    morning.dev.call("POST", via, event("orders", "OrderShipped", name, data, **more))
    morning.dev.advance("1h")


def test_signing_in_and_out(morning: Morning, console: Console) -> None:
    page, dev = console.page, morning.dev
    for key, refusal in [("wrong", "unknown"), (new_key(dev, role="publish")["key"], "read role")]:
        console.offer_key(dev, key)
        expect(page.get_by_role("alert")).to_contain_text(refusal)
    assert page.context.cookies() == []

    console.sign_in(dev)
    page.reload()
    expect(console.heading).to_have_text("Overview")
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == [
        "",
        0,
        0,
    ]
    assert page.evaluate("fetch('/notifications').then((answer) => answer.status)") == 403

    console.button("Sign out").click()
    expect(console.heading).to_have_text("Sign in")
    assert page.context.cookies() == []


def test_a_session_that_ends_asks_again_and_keeps_the_page(
    morning: Morning, console: Console
) -> None:
    console.sign_in(morning.dev)
    morning.dev.advance("13h")
    console.link("Jobs").click()
    console.page.get_by_label("API key").fill(Dev.key)
    console.button("Sign in").click()
    expect(console.heading).to_have_text("Jobs")


@pytest.mark.parametrize(("role", "buttons"), [("read", 0), ("operate", 1)])
def test_only_operators_are_offered_repairs(
    morning: Morning, console: Console, role: str, buttons: int
) -> None:
    dev = morning.dev
    dev.call("POST", "/pauses", {"channel": "sms"})
    message, letter = (dev.call("GET", path)[0] for path in ["/notifications", "/dead-letters"])
    failed = {"reason": "retries_exhausted", "type": "OrderShipped", "channel": "webhook"}
    dead = {"kind": "letters", "reason": "schema", "type": "InvoiceIssued"}
    console.sign_in(dev, new_key(dev, role=role)["key"])
    expect(console.link("Captured mail")).to_have_count(0)
    for page, query, shown, offers in [
        ("cause", failed, "customer-2", ["Retry 3 failed messages"]),
        ("cause", dead, "invoice-1", ["Replay 2 dead letters", "Discard"]),
        ("letter", {"id": letter["id"]}, "As received", ["Correct", "Discard"]),
        ("message", {"id": message["id"]}, "would be sent", ["Attempt now"]),
        ("pauses", {}, "sms", ["Pause messages", "Resume"]),
    ]:
        console.open(page, **query)
        console.expect(shown)
        for name in offers:
            expect(console.button(name)).to_have_count(buttons)


def test_tenant_scope(morning: Morning, console: Console) -> None:
    dev, page = morning.dev, console.page
    recipients = page.locator("td:first-child")
    ship(morning, "outlet-buyer", tenant="outlet")
    console.sign_in(dev, new_key(dev, role="admin", tenant="outlet")["key"])
    console.expect("Nothing has failed")
    expect(page.get_by_role("combobox", name="Tenant")).to_have_count(0)
    console.link("Messages").click()
    expect(recipients).to_have_text(["outlet-buyer"])
    console.search("customer-1")
    console.expect("has no event, message or recipient")
    console.open("messages", tenant="default")
    expect(page.get_by_role("alert")).to_contain_text("may not name another tenant")

    console.button("Sign out").click()
    expect(console.heading).to_have_text("Sign in")
    console.sign_in(dev)
    console.link("Messages").click()
    expect(recipients).to_have_count(4)
    page.get_by_role("combobox", name="Tenant").select_option("outlet")
    expect(recipients).to_have_text(["outlet-buyer"])
    console.link("Failures").click()
    console.expect("No failed messages")


def test_a_repair_by_keyboard_alone(morning: Morning, console: Console) -> None:
    keyboard = console.page.keyboard

    def press(target: Locator) -> None:
        expect(target).to_be_visible()
        for _ in range(10):
            keyboard.press("Tab")
            if target.evaluate("it => it.matches(':focus-visible')"):
                return keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {target}")

    console.sign_in(morning.dev)
    press(console.button("Skip to content"))
    press(console.link("Retries exhausted"))
    retry = console.button("Retry 3 failed messages")
    press(retry)
    keyboard.press("Escape")
    expect(retry).to_be_focused()
    keyboard.press("Enter")
    press(console.button("Retry"))
    console.expect("3 of 3 Done")
    morning.dev.advance("1m")
    keyboard.type("/customer-1\n")
    console.expect("What became of customer-1", "was accepted")


def test_a_retry_leaves_what_failed_after_its_dry_run(morning: Morning, console: Console) -> None:
    console.sign_in(morning.dev)
    console.link("Retries exhausted").click()
    console.button("Retry 3 failed messages").click()
    morning.receiver.status = 503
    ship(morning, "latecomer")
    morning.receiver.status = 200
    console.confirm("Retry")
    console.expect("3 of 3 Done")
    assert [it["recipient"] for it in morning.dev.call("GET", "/notifications/failed")] == [
        "latecomer"
    ]


def test_a_cause_without_a_type_is_discarded_alone(morning: Morning, console: Console) -> None:
    dev = morning.dev
    typed = event("orders", "OrderShipped", "typed", {}, time="yesterday")
    for body in ["not JSON", typed, "nor this"]:
        dev.call("POST", "/dev/queue?source=orders", body)
        dev.advance("1s")
    console.sign_in(dev)
    console.link("2 Malformed").click()
    console.button("Discard").click()
    console.confirm("Discard")
    console.expect("2 of 2 Done")
    assert [it["eventId"] for it in dev.call("GET", "/dead-letters?reason=malformed")] == ["typed"]


def test_pausing_and_resuming(morning: Morning, console: Console) -> None:
    console.sign_in(morning.dev)
    console.link("Pauses").click()
    console.button("Pause messages").click()
    console.page.get_by_label("Channel").select_option("webhook")
    console.confirm("Pause")
    expect(console.button("Resume")).to_be_visible()
    ship(morning, "patient")
    assert morning.receiver.accepted == []

    # The pause is for all tenants, and is lifted as such while one is chosen.
    console.open("pauses", tenant="default")
    console.button("Resume").click()
    console.confirm("Resume")
    console.expect("Resume job")
    morning.dev.advance("1m")
    console.expect("Done")
    assert [path for path, _ in morning.receiver.accepted] == ["/patient"]


def test_a_long_list_is_paged(console: Console, tmp_path: Path) -> None:
    with bad_morning(tmp_path, failed=60, dead=0) as morning:
        console.sign_in(morning.dev)
        console.link("Messages").click()
        console.button("Show more").click()
        recipients = console.page.locator("td:first-child")
        expect(recipients).to_have_count(60)
        assert len(set(recipients.all_inner_texts())) == 60
        expect(console.button("Show more")).to_have_count(0)


def test_stopping_a_job(console: Console, tmp_path: Path) -> None:
    with bad_morning(tmp_path, failed=60, dead=0) as morning:
        console.sign_in(morning.dev)
        job = morning.dev.call("POST", "/notifications/failed/retry", {"rate": 1})["job"]
        console.open("job", id=job["id"])
        console.button("Stop job").click()
        console.confirm("Stop job")
        console.expect("Cancelled")
        morning.dev.advance("1h")
        assert len(morning.receiver.accepted) < 60


def test_lifting_a_suppression_and_attempting_one_message(
    morning: Morning, console: Console
) -> None:
    morning.dev.call("POST", "/suppressions", {"address": f"{morning.receiver.url}/customer-1"})
    console.sign_in(morning.dev)
    console.open("messages", recipient="customer-1")
    console.link("customer-1").click()
    console.expect("would be skipped")
    console.open("suppressions")
    console.button("Lift").click()
    console.confirm("Lift")
    console.expect("No address is suppressed")
    console.page.go_back()
    console.button("Attempt now").click()
    console.confirm("Attempt now")
    console.expect("was accepted")
    assert [path for path, _ in morning.receiver.accepted] == ["/customer-1"]


def test_sending_a_message_again(morning: Morning, console: Console) -> None:
    ship(morning, "twice")
    console.sign_in(morning.dev)
    console.open("messages", recipient="twice")
    console.link("twice").first.click()
    console.button("Send again").click()
    expect(console.page.get_by_role("dialog")).to_contain_text("twice gets it twice")
    console.confirm("Send again")
    console.expect("Attempt 2")
    assert [path for path, _ in morning.receiver.accepted] == ["/twice", "/twice"]


def test_cancelling_a_waiting_message(morning: Morning, console: Console) -> None:
    dev = morning.dev
    dev.call("POST", "/pauses", {"channel": "webhook"})
    ship(morning, "spared")
    console.sign_in(dev)
    console.open("messages", recipient="spared")
    console.link("spared").first.click()
    console.button("Cancel message").click()
    console.confirm("Cancel message")
    expect(console.heading).to_contain_text("Cancelled")
    assert dev.tocsin("resume", "--channel", "webhook").returncode == 0
    dev.advance("1h")
    assert morning.receiver.accepted == []


def test_replaying_an_event_that_is_too_old_warns_first(morning: Morning, console: Console) -> None:
    ship(morning, "ancient", time="2020-01-01T00:00:00Z", via="/dev/queue?source=orders")
    console.sign_in(morning.dev)
    console.link("Too old").click()
    console.button("Replay 1 dead letter").click()
    expect(console.page.get_by_role("dialog").locator(".notice")).to_contain_text("repeat")
    console.confirm("Replay")
    console.expect("1 of 1 Done")
    morning.dev.advance("1m")
    assert [path for path, _ in morning.receiver.accepted] == ["/ancient"]
