"""A private ministack, with IAM enforced, and what it has captured."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import boto3

ROOT = Path(__file__).resolve().parents[2]

# Never through a proxy, whatever the environment says.
http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

T = TypeVar("T")


def eventually(what: str, probe: Callable[[], T], seconds: float = 60) -> T:
    """Polls until `probe` answers something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return answer


class Emulator:
    def __init__(self, scratch: Path) -> None:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.scratch = scratch
        self.log = scratch / "ministack.log"
        self.deleted_stacks: list[str] = []
        self._session = boto3.Session("test", "test", region_name="us-east-1")
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                self.command("ministack"), stdout=log, stderr=log, start_new_session=True
            )

    def wait_until_ready(self) -> None:
        def listening() -> bool:
            assert self._process.poll() is None, self.log.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually("ministack to listen", listening)

    def stop(self) -> None:
        # The functions are its children, in its process group, and nothing here needs saving.
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def command(self, *words: str | Path) -> list[str | Path]:
        """A command line that can reach no AWS but this one. It may start with NAME=VALUE words."""
        # A tool that ignores the endpoint gets no further than the emulator, which is no proxy.
        fence = [f"{name}={self.url}" for name in ("HTTPS_PROXY", "https_proxy")]
        return [ROOT / "infra/emulated.sh", str(self.port), self.scratch, "env", *fence, *words]

    def client(self, service: str, **credentials: str) -> Any:
        return self._session.client(service, endpoint_url=self.url, **credentials)

    def emails_to(self, address: str) -> list[dict]:
        accounts = self._captured("ses/messages")["messages"].values()
        return [email for emails in accounts for email in emails if address in email["To"]]

    def texts_to(self, phone: str) -> list[str]:
        phones = self._captured("sns/sms-messages")["sms_messages"]
        return [text["Message"] for text in phones.get(phone, [])]

    def _captured(self, path: str) -> dict:
        with http.open(f"{self.url}/_ministack/{path}", timeout=30) as response:
            return json.load(response)
