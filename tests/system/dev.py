"""`tocsin dev`, run as its user would run it."""

import json
import os
import subprocess
import threading
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
TOCSIN = Path(os.environ.get("TOCSIN_BIN_DIR", TARGET / "debug")) / "tocsin"

http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Dev:
    """A context manager. `folder` gets the stack's data."""

    key = "test-key"

    def __init__(self, catalog: Path, folder: Path) -> None:
        self._folder = folder
        self._env = {**os.environ, "TOCSIN_API_KEY": self.key, "AWS_EC2_METADATA_DISABLED": "true"}
        command = [TOCSIN, "dev", "--port", "0", "--catalog", catalog, "--data", folder / "data"]
        self._process = subprocess.Popen(command, env=self._env, stdout=subprocess.PIPE, text=True)
        self.url = self._process.stdout.readline().split()[-1]
        threading.Thread(target=self._process.stdout.read, daemon=True).start()

    def __enter__(self) -> "Dev":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Sends `body` as JSON, unless it is text already. Anything but success fails the test."""
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(
            self.url + path, text and text.encode(), headers, method=method
        )
        try:
            with http.open(request, timeout=600) as response:
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as refusal:
            raise AssertionError(f"{method} {path}: {refusal.code} {refusal.read()}") from None

    def advance(self, by: str) -> None:
        self.call("POST", "/dev/clock", {"advance": by})

    def tocsin(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        env = {**self._env, "TOCSIN_URL": self.url}
        return subprocess.run(
            [TOCSIN, *arguments], env=env, cwd=self._folder, capture_output=True, text=True
        )
