"""One emulator and one stack serve most tests. Each test uses events and addresses of its own."""

import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

pytest.register_assert_rewrite("emulator", "findings", "stack")

from emulator import Emulator  # noqa: E402
from stack import Stack, lay_out_bundle  # noqa: E402

TOPICS = ["alarms", "orders", "payments.fifo", "staging-orders", "staging-payments.fifo"]
SENDERS = ["no-reply@example.com", "staging@example.com"]


@pytest.fixture(scope="session")
def aws() -> Iterator[Emulator]:
    # boto3 in this process must not see the developer's account either.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        no_proxy="127.0.0.1",
    )

    emulator = Emulator(Path(tempfile.mkdtemp(prefix="tocsin-deployed-")))
    try:
        emulator.wait_until_ready()
        for topic in TOPICS:
            fifo = {"FifoTopic": "true"} if topic.endswith(".fifo") else {}
            emulator.client("sns").create_topic(Name=topic, Attributes=fifo)
        for sender in SENDERS:
            emulator.client("sesv2").create_email_identity(EmailIdentity=sender)
        emulator.client("events").create_event_bus(Name="warehouse")
        yield emulator
    finally:
        emulator.stop()
        shutil.rmtree(emulator.scratch)


@pytest.fixture(autouse=True)
def _emulator_log(aws: Emulator) -> Iterator[None]:
    """Prints what the emulator and its functions logged, for pytest to show on a failure."""
    with aws.log.open(errors="replace") as log:
        log.seek(0, os.SEEK_END)
        yield
        logged = log.read()
    print(logged)
    # Tocsin recovers from a refused call, so a missing permission might otherwise only slow a test.
    refusals = [line for line in logged.splitlines() if "no identity-based policy allows" in line]
    # A stack that is being deleted loses its policies while its functions may still be running.
    deleted = [f"assumed-role/{name}-" for name in aws.deleted_stacks]
    # An adopted stream has records for the relay before `quirks.allow_batches` can be applied.
    refusals = [line for line in refusals if not re.search(r"/heir-.*Batch action", line)]
    assert [line for line in refusals if not any(role in line for role in deleted)] == []


@pytest.fixture(scope="session")
def bundle(aws: Emulator) -> Path:
    lay_out_bundle(aws.scratch / "bundle")
    return aws.scratch / "bundle"


@pytest.fixture(scope="session")
def collector() -> Iterator[tuple[str, list[dict]]]:
    """An OTLP endpoint, and its spans, each with the `path` and `key` of its request."""
    spans = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = {"path": self.path, "key": self.headers["X-Api-Key"]}
            spans.extend(s | request for s in body["resourceSpans"][0]["scopeSpans"][0]["spans"])
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", spans
        server.shutdown()


@pytest.fixture(scope="session")
def stack(aws: Emulator, bundle: Path, collector: tuple[str, list]) -> Stack:
    secret = {"Name": "tocsin/live/collector", "SecretString": "x-api-key=from%20the%20secret"}
    aws.client("secretsmanager").create_secret(**secret)
    traces = f'[traces]\nendpoint = "{collector[0]}"\nheaders = "collector"\n'
    return Stack(aws, bundle, "live", settings=traces)


@pytest.fixture(scope="session")
def staging(aws: Emulator, bundle: Path) -> Stack:
    """A second stack from the same catalog. test_lifecycle.py breaks it, and then deletes it."""
    return Stack(aws, bundle, "staging", env="staging")
