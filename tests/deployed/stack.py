"""A Tocsin stack on the emulator, driven the way its owner would drive one."""

import json
import os
import platform
import shutil
import subprocess
import tomllib
import urllib.error
import urllib.request
import uuid
from email.message import Message
from pathlib import Path
from typing import Any

import quirks
from emulator import ROOT, Emulator, eventually, http

FUNCTIONS = ["consumer", "retrier", "admin", "ingest", "relay", "scheduler"]
TOPIC_PREFIX = "arn:aws:sns:us-east-1:000000000000:"


def lay_out_bundle(bundle: Path) -> None:
    """What `make dist` builds, but from the debug binaries."""
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    binaries = Path(os.environ.get("TOCSIN_BIN_DIR", target / "debug"))
    for name in FUNCTIONS:
        bootstrap = bundle / "functions" / name / "bootstrap"
        bootstrap.parent.mkdir(parents=True)
        # Zipping is most of a deploy's time, and symbols are much of what there is to zip.
        subprocess.run(["strip", "-o", bootstrap, binaries / name], check=True)
    shutil.copy(binaries / "tocsin", bundle)
    shutil.copy(ROOT / "infra/template.yaml", bundle)
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    architecture = "x86_64" if platform.machine() == "x86_64" else "arm64"
    manifest = {"version": version, "architecture": architecture}
    (bundle / "bundle.json").write_text(json.dumps(manifest))


def new_address(domain: str = "example.com") -> str:
    return f"{uuid.uuid4().hex}@{domain}"


def new_event(kind: str, to: Any, number: int = 7, source: str = "orders") -> dict:
    return {
        "specversion": "1.0",
        "id": str(uuid.uuid4()),
        "source": source,
        "type": kind,
        "data": {"to": to, "number": number},
    }


class Stack:
    def __init__(
        self,
        aws: Emulator,
        bundle: Path,
        name: str,
        env: str | None = None,
        catalog: Path = Path(__file__).parent / "catalog",
        settings: str = "",
        adopting: "Stack | None" = None,
    ) -> None:
        """`settings` are added to the catalog's. With `adopting`, it takes that table and key."""
        self.aws = aws
        self.name = name
        self.catalog = shutil.copytree(catalog, aws.scratch / name)
        with (self.catalog / "tocsin.toml").open("a") as file:
            file.write("\n" + settings)
        self._bundle = bundle
        self._env = ["--env", env] if env else []
        self._remote: list[str] = []
        self.deploy(*(["--adopt-table", adopting.outputs["TableName"]] if adopting else []))

        quirks.close_topic(aws, self.outputs["OutcomesTopicArn"], like=TOPIC_PREFIX + "alarms")
        # ApiUrl names a subdomain of localhost, which not every resolver knows.
        self.url = f"{aws.url}/_aws/execute-api/{self.resource('Api')}/$default"
        self.key = adopting.key if adopting else self.bootstrap("--stack", name)
        self._remote = [f"TOCSIN_URL={self.url}", f"TOCSIN_API_KEY={self.key}"]

    def bootstrap(self, *options: str) -> str:
        return json.loads(self.tocsin("keys", "bootstrap", *options, "--json"))["key"]

    def deploy_command(self, *options: str | Path) -> list[str | Path]:
        return [
            *("deploy", "--catalog", self.catalog, "--stack", self.name, *self._env),
            *("--alarm-topic", TOPIC_PREFIX + "alarms", *options),
        ]

    def deploy(self, *options: str | Path) -> None:
        self.tocsin(*self.deploy_command(*options))
        described = self._described(self.name)
        self.outputs = {each["OutputKey"]: each["OutputValue"] for each in described["Outputs"]}
        for role in ("RelayRole", "SchedulerRole"):
            quirks.allow_batches(self.aws, self.resource(role))
        for role in ("ConsumerRole", "RetrierRole", "AdminRole"):
            quirks.allow_email(self.aws, self.resource(role))

    def delete(self) -> None:
        stack_id = self._described(self.name)["StackId"]
        self.aws.deleted_stacks.append(self.name)
        self.aws.client("cloudformation").delete_stack(StackName=stack_id)
        eventually(
            "the stack to be deleted",
            lambda: self._described(stack_id)["StackStatus"] == "DELETE_COMPLETE",
        )

    def _described(self, name: str) -> dict:
        return self.aws.client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]

    def run(self, *arguments: str | Path, path: Path | None = None) -> subprocess.CompletedProcess:
        """Runs `tocsin`, which may fail. With `path`, it finds its tools there alone."""
        variables = [*self._remote, *([f"PATH={path}"] if path else [])]
        command = self.aws.command(*variables, self._bundle / "tocsin", *arguments)
        return subprocess.run(
            command, cwd=self.aws.scratch, capture_output=True, text=True, timeout=600
        )

    def tocsin(self, *arguments: str | Path) -> str:
        done = self.run(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def doctor(self, *options: str | Path, path: Path | None = None) -> list[dict]:
        """Answers its rows, having checked that the exit status agrees with them."""
        options = options or ("--catalog", self.catalog, *self._env)
        done = self.run("doctor", "--stack", self.name, "--json", *options, path=path)
        assert done.stdout, done.stderr
        rows = json.loads(done.stdout)
        assert done.returncode == any(row["verdict"] == "fault" for row in rows)
        return rows

    def resource(self, logical_id: str) -> str:
        found = self.aws.client("cloudformation").describe_stack_resource(
            StackName=self.name, LogicalResourceId=logical_id
        )
        return found["StackResourceDetail"]["PhysicalResourceId"]

    def call(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None = None
    ) -> tuple[int, Message, str]:
        """Answers the status, the headers and the text."""
        request = urllib.request.Request(self.url + path, body, headers, method=method)
        try:
            response = http.open(request, timeout=60)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.headers, response.read().decode()

    def request(
        self, path: str, body: Any = None, *, keyed: bool = True, method: str = "POST"
    ) -> tuple[int, Any]:
        """A GET, unless it has a body. Answers the status and the JSON."""
        headers = {"Content-Type": "application/json"}
        if keyed:
            headers["Authorization"] = f"Bearer {self.key}"
        data = None if body is None else json.dumps(body).encode()
        status, _, text = self.call("GET" if body is None else method, path, headers, data)
        return status, json.loads(text)

    def get(self, path: str) -> Any:
        status, body = self.request(path)
        assert status == 200, body
        return body

    def publish(self, event: dict, topic: str = "orders", **options: str) -> None:
        sns = self.aws.client("sns")
        sns.publish(TopicArn=TOPIC_PREFIX + topic, Message=json.dumps(event), **options)

    def finished_messages(self, event: dict, count: int = 1) -> list[dict]:
        def finished() -> list[dict]:
            messages = self.get(f"/notifications?eventId={event['id']}")
            waiting = any(each["status"] in ("pending", "sending") for each in messages)
            return [] if waiting or len(messages) < count else messages

        return eventually(f"the messages of {event['type']} to finish", finished)

    def dead_letters(self, event: dict) -> list[dict]:
        listed = json.loads(self.tocsin("dlq", "list", "--json"))
        return [each for each in listed if event["id"] in self._whole_body(each)]

    def _whole_body(self, dead_letter: dict) -> str:
        return self.get(f"/dead-letters/{dead_letter['id']}")["body"]

    def wait_until_drained(self, queue: str) -> None:
        sqs, url = self.aws.client("sqs"), self.resource(queue)
        counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]

        def drained() -> bool:
            attributes = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=counts)["Attributes"]
            return all(attributes[count] == "0" for count in counts)

        eventually(f"{queue} to drain", drained)

    def payload(self, function: str) -> dict:
        """What `make lambda` invokes a function with."""
        text = (ROOT / "events" / f"{function}.json").read_text()
        return json.loads(text.replace("TOCSIN_API_KEY", self.key))

    def invoke(self, function: str, payload: dict) -> Any:
        answer = self.aws.client("lambda").invoke(
            FunctionName=self.resource(function.capitalize()), Payload=json.dumps(payload)
        )
        assert "FunctionError" not in answer, answer["Payload"].read()
        return json.load(answer["Payload"])

    def run_scheduler(self) -> None:
        self.invoke("scheduler", {})
