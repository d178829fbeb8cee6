"""Schemathesis calls every route with requests that it makes up from the OpenAPI document."""

import subprocess
import sys
from pathlib import Path

import pytest

from dev import ROOT, Dev

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]

# Its made-up addresses must never be called, so the catalog sends to nobody but these.
SETTINGS = """
only_to = ["@example.com", "@reject.fail.test", "@fail.test"]
[sources.orders]
[email]
from = "shop@example.com"
"""

RULE = """
type = "OrderShipped"
source = "orders"
[[notify]]
name = "note"
to = "data.customer"
channels = ["email", "inbox"]
subject = "A note"
body = "Hello"
"""


def note(number: int, address: str, kind: str = "OrderShipped") -> dict:
    to = {"id": "ada", "email": address}
    event = {"specversion": "1.0", "id": f"stock-{number}", "source": "orders", "type": kind}
    return {**event, "data": {"customer": to}}


def stock(dev: Dev) -> dict[str, dict[str, str]]:
    """Stores one of everything. Answers the parameters that find those, by the start of a path."""
    for number, domain in enumerate(["example.com", "reject.fail.test", "fail.test"]):
        dev.call("POST", "/events", note(number, f"ada@{domain}"))
    dev.call("POST", "/dev/queue", note(3, "ada@example.com", "Unknown"))
    dev.call("PUT", "/recipients/ada", {"email": "ada@example.com"})
    dev.call("POST", "/suppressions", {"address": "gone@example.com"})
    dev.call("POST", "/pauses", {"channel": "sms"})
    dev.call("POST", "/dead-letters/replay", {})
    dev.advance("1s")

    def first(path: str) -> dict[str, str]:
        return {"id": dev.call("GET", path)[0]["id"]}

    return {
        "/notifications/{": first("/notifications/failed"),
        "/notifications/processed": {"eventId": "stock-0"},
        "/dead-letters/{": first("/dead-letters"),
        "/jobs/{": first("/jobs"),
        "/keys/{": {"id": dev.call("POST", "/keys", {"role": "read"})["id"]},
        "/recipients/{": {"id": "ada"},
        "/inbox/{": first("/notifications?channel=inbox"),
        "/why": {"id": "ada"},
        "/previews": {"source": "orders", "type": "OrderShipped", "example": "plain"},
    }


@pytest.mark.parametrize("ids", ["made up", "real"])
def test_no_request_gives_a_server_error_or_an_undocumented_answer(tmp_path: Path, ids: str):
    catalog = tmp_path / "catalog"
    (catalog / "note/examples").mkdir(parents=True)
    (catalog / "tocsin.toml").write_text(SETTINGS)
    (catalog / "note/event.toml").write_text(RULE)
    (catalog / "note/examples/plain.json").write_text('{"customer": {"email": "a@example.com"}}')

    with Dev(catalog, tmp_path) as dev:
        real = stock(dev)
        token = dev.call("POST", "/recipients/ada/inbox-token", {})["token"]
        config = [
            f'headers = {{ Authorization = "Bearer {dev.key}" }}',
            # Its 503 is the report that something needs attention, and is checked as such.
            '[[operations]]\ninclude-path = "/health/report"',
            'checks.not_a_server_error.expected-statuses = ["2xx", "4xx", "503"]',
            '[[operations]]\ninclude-path-regex = "^/inbox"',
            f'headers = {{ Authorization = "Bearer {token}" }}',
            # With the real id of the run's own key, it would lock itself out.
            '[[operations]]\ninclude-path = "/keys/{id}"',
            f'parameters = {{ id = "{real["/keys/{"]["id"]}" }}',
        ]
        for start, values in real.items() if ids == "real" else []:
            pairs = ", ".join(f'{name} = "{value}"' for name, value in values.items())
            config.append(f"[[operations]]\ninclude-path-regex = '^{start.replace('{', '[{]')}'")
            config.append(f"parameters = {{ {pairs} }}")
        (tmp_path / "schemathesis.toml").write_text("\n".join(config))

        run = subprocess.run(
            [
                *(
                    Path(sys.executable).with_name("schemathesis"),
                    "run",
                    ROOT / "docs/openapi.json",
                ),
                *("--url", dev.url, "--checks", ",".join(CHECKS), "--seed", "1"),
                *("--phases", "examples,coverage,fuzzing" if ids == "made up" else "fuzzing"),
                *("--max-examples", "15", "--continue-on-failure", "--no-color"),
            ],
            cwd=tmp_path,
            env={"no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
        print(run.stdout, run.stderr)
        assert run.returncode == 0
        # It still had a key at the end.
        dev.call("GET", "/notifications/stats")
