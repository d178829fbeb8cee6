"""One emulator and one stack serve every test. Each test uses events and addresses of its own."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("emulator", "stack")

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
            emulator.client("ses").verify_email_identity(EmailAddress=sender)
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
    assert [line for line in refusals if not any(role in line for role in deleted)] == []


@pytest.fixture(scope="session")
def bundle(aws: Emulator) -> Path:
    lay_out_bundle(aws.scratch / "bundle")
    return aws.scratch / "bundle"


@pytest.fixture(scope="session")
def stack(aws: Emulator, bundle: Path) -> Stack:
    return Stack(aws, bundle, "live")
