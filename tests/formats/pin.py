"""Pins a stored format: `python3 pin.py TOCSIN FOLDER`, with the `tocsin` of a release.

Runs FOLDER/catalog, leaves work of every kind waiting, and kills the stack. FOLDER/data is then
what that release stored. FOLDER/manifest.json has the credentials that it gave out, the events that
it was sent, and how it went on to finish the work itself.
"""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path
from typing import Any

KEY = "format-admin-key"
HOOK = "https://example.com/hook"
ADA = {"id": "ada", "email": "ada@example.com"}

http = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Stack:
    def __init__(self, tocsin: str, folder: Path, data: Path, now: str) -> None:
        command = [tocsin, "dev", "--port", "0", "--now", now]
        command += ["--catalog", str(folder / "catalog"), "--data", str(data)]
        env = {**os.environ, "TOCSIN_API_KEY": KEY, "AWS_EC2_METADATA_DISABLED": "true"}
        self.process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.url = self.process.stdout.readline().split()[-1]
        threading.Thread(target=self.process.stdout.read, daemon=True).start()
        self.events: list[dict[str, Any]] = []

    def open(self, method: str, path: str, body: Any = None, key: str = KEY) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {key}"}
        return http.open(urllib.request.Request(self.url + path, data, headers, method=method))

    def call(self, method: str, path: str, body: Any = None, key: str = KEY) -> Any:
        return json.loads(self.open(method, path, body, key).read() or "null")

    def publish(self, name: str, kind: str, to: Any, **more: Any) -> None:
        self.enqueue(name, kind, to, **more)
        self.call("POST", "/dev/clock", {"advance": "0s"})

    def enqueue(self, name: str, kind: str, to: Any, **more: Any) -> None:
        event = {"specversion": "1.0", "id": name, "source": "shop", "type": kind}
        event |= more.pop("attributes", {})
        self.events.append({**event, "data": {"to": to, "text": name, **more}})
        self.call("POST", "/dev/queue", self.events[-1])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def add_people(stack: Stack) -> None:
    quiet = {"from": "11:00", "to": "14:00", "days": ["fri"]}
    stack.call("PUT", "/recipients/ada", {"email": ADA["email"], "name": "Ada"})
    stack.call("PUT", "/recipients/bo", {"email": "bo@example.com", "quietHours": quiet})
    stack.call("PUT", "/recipients/cy", {"email": "cy@example.com"})
    stack.call("PUT", "/recipients/cy/preferences", {"news": {"*": False}})
    stack.call("POST", "/groups/all/members", {"add": ["ada", "cy", "di"]})
    stack.call("POST", "/suppressions", {"address": "never@example.com"})
    stack.call("PUT", "/tenants/acme", {"from": "Acme <acme@example.com>", "locale": "de"})
    bindings = [{"exchange": "shop", "routingKey": "#"}]
    stack.call("POST", "/bridges/heartbeat", {"source": "shop", "bindings": bindings})


def add_finished_work(stack: Stack) -> None:
    trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    kin = {"correlationid": "order-1", "causationid": "first", "traceparent": trace}
    stack.publish("sent", "Mail", "ada", attributes=kin)
    stack.publish("sent", "Mail", "ada", attributes=kin)
    stack.publish("theirs", "Mail", ADA, attributes={"tenant": "acme"})
    stack.publish("opted-out", "Mail", "cy")
    stack.publish("nobody", "Mail", [])
    stack.publish("code", "Code", "ada")
    stack.publish("throttle-1", "Throttled", "ada")
    stack.publish("order-5", "Ordered", "ada", key="k", sequence=5)
    stack.publish("texts", "Text", [{"phone": f"+1555000111{n}"} for n in range(4)])
    stack.publish("gone", "Hook", {"webhookUrl": "https://gone.fail.test/"})
    stack.publish("rejected", "Mail", [{"email": f"{n}@reject.fail.test"} for n in range(4)])
    stack.publish("discarded", "Mistyped", "ada", padding="d" * 9000)
    stack.call("POST", "/dead-letters/discard", {})
    stack.call("POST", "/dev/clock", {"advance": "1m"})


def add_waiting_work(stack: Stack, silent_url: str) -> None:
    stack.publish("delayed", "Later", "ada", key="kept")
    stack.publish("to-cancel", "Later", "ada", key="dropped")
    stack.publish("large", "Later", "ada", key="large", text="l" * 9000)
    stack.publish("digest-1", "Digest", "ada")
    stack.publish("digest-2", "Digest", "ada")
    stack.publish("quiet", "Mail", "bo")
    stack.publish("falls-back", "Fallback", {"email": "a@fail.test", "phone": "+15550002222"})
    stack.publish("unread", "Alert", "ada")
    stack.publish("mistyped", "Mistyped", "ada")
    letter = stack.call("GET", "/dead-letters")[0]["id"]
    stack.call("PUT", f"/dead-letters/{letter}/correction", {**stack.events[-1], "type": "Mail"})
    stack.call("POST", "/pauses", {"type": "Paused", "note": "for a while"})
    stack.publish("paused", "Paused", "ada")
    # The stack is killed with this job, this attempt and this fan-out under way.
    stack.call("POST", "/notifications/failed/retry", {"reason": "rejected", "rate": 1})
    member = {"id": "di", "email": "di@example.com"}
    stack.enqueue(
        "joined", "Joined", {"id": "hook", "webhookUrl": silent_url}, member=member, key="x"
    )


def credentials(stack: Stack) -> dict[str, Any]:
    link = stack.call("GET", "/dev/sent")[0]["unsubscribe"]
    session = stack.open("POST", "/console/session")
    stack.call("POST", "/webhooks/secret", {"url": HOOK + "/rotated", "rotate": "1d"})
    revoked = stack.call("POST", "/keys", {"role": "admin", "name": "revoked"})
    stack.call("DELETE", f"/keys/{revoked['id']}")
    tenant_key = {"role": "read", "tenant": "acme", "expiresAt": "2030-01-01T00:00:00Z"}
    return {
        "tenantKey": stack.call("POST", "/keys", tenant_key)["key"],
        "revokedKey": revoked["key"],
        "cookie": session.headers["set-cookie"].split(";")[0],
        "csrf": json.load(session)["csrf"],
        "inboxToken": stack.call("POST", "/recipients/ada/inbox-token")["token"],
        "unsubscribePath": link.removeprefix(stack.url),
        "webhookSecrets": {
            url: stack.call("POST", "/webhooks/secret", {"url": url})["secret"]
            for url in [HOOK, HOOK + "/rotated"]
        },
    }


def finish(stack: Stack) -> dict[str, Any]:
    """tests/integration/formats.rs takes the same steps."""
    stack.call("POST", "/pauses/resume", {"type": "Paused"})
    stack.call("POST", "/dead-letters/replay", {})
    stack.call("POST", "/dev/clock", {"advance": "1d"})
    fields = ["id", "eventId", "channel", "status", "reasonCode", "attemptCount"]
    messages = stack.call("GET", "/notifications?take=500")
    sent = stack.call("GET", "/dev/sent")
    return {
        "messages": sorted(" ".join(str(it[field] or "-") for field in fields) for it in messages),
        "sent": sorted(f"{it['messageId']} {it['to']} {it['text']}" for it in sent),
        "stats": stack.call("GET", "/notifications/stats"),
    }


def main(tocsin: str, folder: Path) -> None:
    data = folder / "data"
    shutil.rmtree(data, ignore_errors=True)
    stack = Stack(tocsin, folder, data, "2027-01-01T12:00:00Z")
    add_people(stack)
    add_finished_work(stack)
    manifest = credentials(stack)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        add_waiting_work(stack, f"http://127.0.0.1:{silent.getsockname()[1]}/")
        with silent.accept()[0]:
            time.sleep(0.2)
            manifest["outcomes"] = stack.call("GET", "/dev/outcomes")
            manifest["now"] = stack.call("GET", "/clock")["now"]
            stack.kill()

    table = sqlite3.connect(data / "table.db")
    table.executescript("PRAGMA wal_checkpoint(TRUNCATE); VACUUM")
    table.close()
    for name in [".gitignore", "lock", "clock"]:
        (data / name).unlink()

    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(data, Path(scratch) / "data")
        later = Stack(tocsin, folder, copy, manifest["now"])
        manifest |= {"events": stack.events, "finished": finish(later)}
        later.kill()
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
