"""The bad morning: a provider was down for an hour, and a publisher shipped a broken payload."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dev import Dev
from receiver import Receiver

COMPLAINER, OPTED_OUT = "customer-7", "customer-613"

SETTINGS = """
[sources.orders]
[sources.billing]
[retry]
schedule = ["10m"]
[webhook]
allow_networks = ["127.0.0.0/8"]
[categories]
delivery = { label = "Delivery updates" }
"""
SHIPPED = """
type = "OrderShipped"
source = "orders"
[[notify]]
name = "customer"
to = "data.customers"
channels = ["webhook"]
category = "delivery"
json = '{"shipment": {{ data.shipment }}}'
"""
INVOICED = """
type = "InvoiceIssued"
source = "billing"
[[notify]]
name = "payer"
to = "data.payer"
channels = ["webhook"]
json = '{"invoice": {{ data.invoice }}}'
"""


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def event(source: str, kind: str, id: str, data: Any, **more: str) -> dict[str, Any]:
    return {"specversion": "1.0", "id": id, "source": source, "type": kind, "data": data, **more}


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def schema(*invoice_types: str) -> dict[str, str]:
    shape = {"required": ["invoice"], "properties": {"invoice": {"type": invoice_types}}}
    return {"invoiced/v1.schema.json": json.dumps(shape)}


class Morning:
    """Leaves `failed` messages and `dead` dead letters, and the provider working again.

    The publisher has begun to send invoice numbers as text. Invoice 0 has no number at all, so no
    change to the catalog can save it.
    """

    def __init__(self, dev: Dev, catalog: Path, receiver: Receiver, failed: int, dead: int) -> None:
        self.dev, self._catalog, self.receiver = dev, catalog, receiver
        self._failed, self._dead = failed, dead
        receiver.status = 503
        for first in range(0, failed, 50):
            people = [self._person(f"customer-{n}") for n in range(first, min(first + 50, failed))]
            data = {"shipment": first // 50, "customers": people}
            dev.call("POST", "/events", event("orders", "OrderShipped", f"ship-{first}", data))
        for n in range(dead):
            dev.call("POST", "/dev/queue?source=billing", self._invoice(n, str(n) if n else None))
        dev.advance("1h")
        receiver.status = 200
        opted_out = {"delivery": {"webhook": False}}
        dev.call("PUT", f"/recipients/{OPTED_OUT}/preferences", opted_out)
        assert receiver.accepted == []

    def _person(self, name: str) -> dict[str, str]:
        # An endpoint each: one that failed this often would have its breaker hold the messages.
        return {"id": name, "webhookUrl": f"{self.receiver.url}/{name}"}

    def _invoice(self, n: int, number: object) -> dict[str, Any]:
        data = {"invoice": number, "payer": self._person(f"payer-{n}")}
        return event("billing", "InvoiceIssued", f"invoice-{n}", data)

    def correction(self) -> str:
        return json.dumps(self._invoice(0, 0))

    def fix_catalog(self) -> None:
        """Lets an invoice number be text, and waits until the stack has reloaded."""
        example = {"invoiced/examples/text.json": json.dumps(self._invoice(1, "1"))}
        write(self._catalog, {**schema("integer", "string"), **example})
        wait_for(lambda: any(kind["examples"] for kind in self.dev.call("GET", "/event-types")))

    def assert_repaired(self) -> None:
        """Goes by what the provider accepted, after long enough for any repeat to have come."""
        self.dev.advance("1h")
        expected = [(f"/customer-{n}", {"shipment": n // 50}) for n in range(self._failed)]
        expected += [(f"/payer-{n}", {"invoice": str(n) if n else 0}) for n in range(self._dead)]
        wanted = Counter(f"{path} {body}" for path, body in expected if path != f"/{OPTED_OUT}")
        got = Counter(f"{path} {json.loads(body)}" for path, body in self.receiver.accepted)
        assert got == wanted


@contextmanager
def bad_morning(folder: Path, failed: int = 1000, dead: int = 100) -> Iterator[Morning]:
    files = {"tocsin.toml": SETTINGS, "shipped/event.toml": SHIPPED, **schema("integer")}
    catalog = write(folder / "catalog", {**files, "invoiced/event.toml": INVOICED})
    with Receiver() as receiver, Dev(catalog, folder) as dev:
        yield Morning(dev, catalog, receiver, failed, dead)
