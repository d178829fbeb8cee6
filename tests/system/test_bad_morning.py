"""The same morning twice: found, previewed and repaired by commands, and in the console."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import expect

from console import Console
from morning import COMPLAINER, OPTED_OUT, Morning, bad_morning


@pytest.fixture
def morning(tmp_path: Path) -> Iterator[Morning]:
    with bad_morning(tmp_path) as morning:
        yield morning


def test_by_commands(morning: Morning, tmp_path: Path) -> None:
    def run(*arguments: str | Path) -> str:
        result = morning.dev.tocsin(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def data(*arguments: str) -> Any:
        return json.loads(run(*arguments, "--json"))

    def causes() -> list[tuple[int, str]]:
        status = data("status")
        found = status["failed"]["causes"] + status["deadLetters"]["causes"]
        return [(cause["count"], cause["reason"]) for cause in found]

    def outcomes(rehearsal: Any) -> Counter[str]:
        return Counter(row["outcome"] for row in rehearsal["preview"])

    assert causes() == [(1000, "retries_exhausted"), (100, "schema")]
    assert "failed: HTTP 503" in run("why", COMPLAINER)

    retry = ("retry", "--reason", "retries_exhausted")
    rehearsal = data(*retry, "--dry-run")
    assert outcomes(rehearsal) == {"send": 999, "skip": 1}
    [skipped] = [row for row in rehearsal["preview"] if row["outcome"] == "skip"]
    assert skipped["recipient"] == OPTED_OUT
    assert morning.receiver.accepted == []
    run(*retry)

    replay = ("dlq", "replay", "--reason", "schema")
    assert outcomes(data(*replay, "--dry-run")) == {"refuse": 100}
    morning.fix_catalog()
    rehearsal = data(*replay, "--dry-run")
    assert outcomes(rehearsal) == {"send": 99, "refuse": 1}
    [refused] = [row for row in rehearsal["preview"] if row["outcome"] == "refuse"]
    (tmp_path / "corrected.json").write_text(morning.correction())
    run("dlq", "correct", refused["deadLetterId"], tmp_path / "corrected.json")
    assert outcomes(data(*replay, "--dry-run")) == {"send": 100}
    run(*replay)

    morning.assert_repaired()
    assert causes() == []
    assert "was accepted" in run("why", COMPLAINER)
    assert "opted_out" in run("why", OPTED_OUT)
    actions = [entry["action"] for entry in data("audit")]
    assert actions[:3] == ["operator.replay", "operator.correct", "operator.retry"]


def test_in_the_console(morning: Morning, console: Console) -> None:
    page = console.page
    first_row = page.locator("tbody tr").first
    console.sign_in(morning.dev)
    console.expect("1,000 failed messages and 100 dead letters")
    console.search(COMPLAINER)
    console.expect("failed: HTTP 503")

    console.link("Overview").click()
    console.link("Retries exhausted").click()
    console.expect("999 would be sent", "1 would be skipped")
    expect(first_row).to_contain_text(OPTED_OUT)
    expect(first_row).to_contain_text("opted out")
    with page.expect_download() as download:
        console.button("Download CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert sorted(row["recipient"] for row in rows) == sorted(f"customer-{n}" for n in range(1000))
    console.button("Retry 1,000 failed messages").click()
    assert morning.receiver.accepted == []
    console.confirm("Retry")
    console.expect("Running", "1,000 of 1,000 Done")

    console.link("Failures").click()
    console.link("Schema").click()
    console.expect("100 would be refused again")
    morning.fix_catalog()
    page.reload()
    console.expect("99 would be sent", "1 would be refused again")
    first_row.get_by_role("link", name="Dead letter").click()
    console.button("Correct").click()
    page.get_by_label("Corrected text").fill(morning.correction())
    console.confirm("Save correction")
    console.expect("corrected it", "1 would be sent")
    page.go_back()
    console.expect("100 would be sent")
    console.button("Replay 100 dead letters").click()
    console.confirm("Replay")
    console.expect("100 of 100 Done")

    morning.assert_repaired()
    console.link("Overview").click()
    console.expect("Nothing has failed", "Healthy")
    console.search(COMPLAINER)
    console.expect("was accepted")
    console.search(OPTED_OUT)
    console.expect("Skipped. opted_out")
    console.link("Audit").click()
    expect(page.locator("td:first-child")).to_contain_text(["Replay", "Correct", "Retry"])
