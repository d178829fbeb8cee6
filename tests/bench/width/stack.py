"""A fresh `tocsin dev` with a catalog that has one type for each feature."""

import http.client
import json
import os
import random
import subprocess
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

TOCSIN = Path(os.environ.get("TOCSIN_BIN_DIR", "target/release")).resolve() / "tocsin"
KEY = "bench"

SETTINGS = """
[sources.shop]
[email]
from = "Shop <shop@example.com>"
"""

RULE = """
[[notify]]
name = "customer"
to = "data.to"
channels = ["email"]
subject = "Order {{ event.id }}"
markdown = "Hello **{{ recipient.name | default('there') }}**. {{ data.note }}"
"""

TYPES = {
    "Plain": RULE,
    "Inbox": RULE.replace('"email"', '"inbox"'),
    "Ordered": 'order = { key = "\'one\'", sequence = "data.number" }' + RULE,
    "Digest": RULE.replace("{{ data.note }}", "{% for e in events %}{{ e.id }} {% endfor %}")
    + 'digest = { window = "10m" }',
    "Later": RULE + 'delay = "1d"\ncancel_key = "\'all\'"',
}

WORDS = ["parcel", "Grüße", "O'Neil & Sons", "配送", "<b>", "5.00", "*", "on its way", "🚚"]


def person(number: int, domain: str = "example.com") -> dict[str, str]:
    return {"id": f"p-{number}", "name": f"Person {number}", "email": f"p{number}@{domain}"}


def event(kind: str, to: Any, number: int = 0, padding: int = 0) -> dict[str, Any]:
    """`padding` is about how many bytes of small objects the data also holds."""
    note = " ".join(random.choices(WORDS, k=12))
    lines = [{"sku": f"{n:08}", "price": n / 4, "tags": ["a", "b"]} for n in range(padding // 58)]
    data = {"to": to, "note": note, "number": number, "lines": lines}
    head = {"specversion": "1.0", "id": str(uuid.uuid4()), "source": "shop", "type": kind}
    return {**head, "data": data}


def events(kind: str, count: int, padding: int = 0) -> list[dict[str, Any]]:
    return [event(kind, person(n % 1000), n, padding) for n in range(count)]


def write_type(catalog: Path, name: str, rest: str) -> None:
    (catalog / name).mkdir(parents=True, exist_ok=True)
    (catalog / name / "event.toml").write_text(f'type = "{name}"\nsource = "shop"\n{rest}\n')


class Stack:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for name, rest in TYPES.items():
            write_type(folder / "catalog", name, rest)
        (folder / "catalog/tocsin.toml").write_text(SETTINGS)
        self.env = {"TOCSIN_API_KEY": KEY, "AWS_EC2_METADATA_DISABLED": "true"}
        self.start()

    def start(self) -> None:
        """Returns once it answers."""
        log = self.folder / "log"
        with log.open("w") as out:
            command: list[str | Path] = [TOCSIN, "dev", "--port", "0"]
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=out, stderr=subprocess.DEVNULL
            )
        while "\n" not in log.read_text():
            assert self.process.poll() is None, "tocsin dev did not start"
        self.url = self.env["TOCSIN_URL"] = log.read_text().splitlines()[0].split()[-1]
        self.connection = http.client.HTTPConnection(self.url.removeprefix("http://"))

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, data, {"Authorization": f"Bearer {KEY}"})
        response = self.connection.getresponse()
        text = response.read()
        assert response.status < 300, f"{method} {path}: {response.status} {text!r}"
        return json.loads(text or "null")

    def post_each(self, path: str, bodies: Iterable[Any]) -> None:
        for body in bodies:
            self.call("POST", path, body)
        self.advance("0s")

    def load(self, many: list[dict[str, Any]], path: str = "/events") -> None:
        self.post_each(path, (many[start : start + 500] for start in range(0, len(many), 500)))

    def advance(self, by: str) -> None:
        self.call("POST", "/dev/clock", {"advance": by})

    def tocsin(self, *arguments: str) -> str:
        command = [str(TOCSIN), *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stdout[-500:] + done.stderr
        return done.stdout.decode()

    def expect(self, counter: str, count: int) -> None:
        actual = self.call("GET", "/notifications/stats")[counter]
        assert actual == count, f"{counter} is {actual}, not {count}"
