"""What the emulator cannot show, with a script in place of `aws`.

Each of its answers is first checked against the service's model, so a misspelt field fails here.
"""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from botocore.validate import validate_parameters

from findings import assert_finds
from stack import TOPIC_PREFIX, Stack

# A call's answer is in the file named for its command and its page. Any other call is refused.
SCRIPT = """#!/bin/sh
file=${{0%/*}}/$1-$2
for word; do case $word in --next-token=*) file=$file-${{word#*=}} ;; esac; done
[ -f "$file" ] && exec {cat} "$file"
echo "An error occurred (AccessDenied) when calling $2" >&2
exit 254
"""


class StandIn:
    def __init__(self, stack: Stack, folder: Path) -> None:
        self.stack, self.folder = stack, folder
        (folder / "aws").write_text(SCRIPT.format(cat=shlex.quote(shutil.which("cat"))))
        (folder / "aws").chmod(0o755)
        self.describe_stack("CREATE_COMPLETE")
        listed = stack.aws.client("cloudformation").list_stack_resources(StackName=stack.name)
        del listed["ResponseMetadata"]
        self.answer("cloudformation", "list_stack_resources", listed)

    def describe_stack(self, status: str) -> None:
        cloudformation = self.stack.aws.client("cloudformation")
        [real] = cloudformation.describe_stacks(StackName=self.stack.name)["Stacks"]
        kept = {name: real[name] for name in ("StackName", "CreationTime", "Parameters")}
        outputs = [{"OutputKey": k, "OutputValue": v} for k, v in self.stack.outputs.items()]
        described = kept | {"StackStatus": status, "Outputs": outputs}
        self.answer("cloudformation", "describe_stacks", {"Stacks": [described]})

    def answer(self, service: str, operation: str, answer: dict, page: str = "") -> None:
        meta = self.stack.aws.client(service).meta
        model = meta.service_model.operation_model(meta.method_to_api_mapping[operation])
        validate_parameters(answer, model.output_shape)
        name = "-".join(filter(None, [service, operation.replace("_", "-"), page]))
        (self.folder / name).write_text(json.dumps(answer, default=str))

    def doctor(self, check: str) -> list[dict]:
        rows = [row for row in self.stack.doctor(path=self.folder) if row["check"] == check]
        assert rows
        return rows


@pytest.fixture
def stand_in(stack: Stack, tmp_path: Path) -> StandIn:
    return StandIn(stack, tmp_path)


def quota(rate: float = 50, day: float = 50_000, sent: float = 0) -> dict:
    return {"SendQuota": {"MaxSendRate": rate, "Max24HourSend": day, "SentLast24Hours": sent}}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        (quota(day=-1, sent=5), []),
        ({"ProductionAccessEnabled": False}, [("warning", "in the sandbox")]),
        ({"EnforcementStatus": "PROBATION"}, [("warning", "reviewing")]),
        ({"SendingEnabled": False}, [("fault", "sending is paused")]),
        (quota(1, 200, 200), [("warning", "quota of 1 a second"), ("fault", "200 emails a day")]),
    ],
)
def test_doctor_reads_the_ses_account(stand_in: StandIn, change: dict, expected: list) -> None:
    healthy = {"ProductionAccessEnabled": True, "SendingEnabled": True} | quota()
    stand_in.answer("sesv2", "get_account", healthy | change)
    assert_finds(stand_in.doctor("ses"), *(("ses", *each) for each in expected))


@pytest.mark.parametrize(
    ("name", "status", "covers"),
    [
        ("no-reply@example.com", "SUCCESS", True),
        ("Example.com", "SUCCESS", True),
        ("example.com", "PENDING", False),
        ("No-Reply@example.com", "SUCCESS", False),
        ("reply@example.com", "SUCCESS", False),
        ("ample.com", "SUCCESS", False),
        ("mail.example.com", "SUCCESS", False),
    ],
)
def test_doctor_looks_for_the_sender_on_every_page(
    stand_in: StandIn, name: str, status: str, covers: bool
) -> None:
    identity = {"IdentityName": name, "SendingEnabled": True, "VerificationStatus": status}
    stand_in.answer("sesv2", "list_email_identities", {"EmailIdentities": [], "NextToken": "2"})
    stand_in.answer("sesv2", "list_email_identities", {"EmailIdentities": [identity]}, page="2")
    expected = [] if covers else [("sender", "fault", "verified neither")]
    assert_finds(stand_in.doctor("sender"), *expected)


@pytest.mark.parametrize(
    ("status", "verdict"),
    [("UPDATE_ROLLBACK_COMPLETE", "fault"), ("UPDATE_IN_PROGRESS", "warning")],
)
def test_doctor_reads_the_status_of_the_stack(stand_in: StandIn, status: str, verdict: str) -> None:
    stand_in.describe_stack(status)
    assert_finds(stand_in.doctor("stack"), ("stack", verdict, status))


def test_doctor_finds_alarms_that_cannot_be_heard(stand_in: StandIn) -> None:
    alarms = stand_in.stack.aws.client("cloudwatch").describe_alarms(AlarmNamePrefix="live-")
    states = {each["AlarmName"]: "OK" for each in alarms["MetricAlarms"]}
    states["live-dead-letters"] = "ALARM"
    listed = [{"AlarmName": name, "StateValue": state} for name, state in states.items()]
    stand_in.answer("cloudwatch", "describe_alarms", {"MetricAlarms": listed})
    encrypted = {"Attributes": {"KmsMasterKeyId": "alias/aws/sns"}}
    stand_in.answer("sns", "get_topic_attributes", encrypted)
    unconfirmed = {"Subscriptions": [{"SubscriptionArn": "PendingConfirmation"}]}
    stand_in.answer("sns", "list_subscriptions_by_topic", unconfirmed)
    assert_finds(
        stand_in.doctor("alarms"),
        ("alarms", "fault", f"nobody hears {TOPIC_PREFIX}alarms"),
        ("alarms", "fault", "CloudWatch cannot use the key"),
        ("alarms", "warning", "is firing; see docs/runbook.md#dead-letters"),
    )


def test_doctor_finds_a_table_without_its_indexes_or_stream(stand_in: StandIn) -> None:
    ended = "arn:aws:dynamodb:us-east-1:000000000000:table/tocsin-live/stream/2027-01-01"
    table = {"TableName": "tocsin-live", "LatestStreamArn": ended}
    stand_in.answer("dynamodb", "describe_table", {"Table": table})
    expiry = {"TimeToLiveStatus": "ENABLING", "AttributeName": "ttl"}
    stand_in.answer("dynamodb", "describe_time_to_live", {"TimeToLiveDescription": expiry})
    stand_in.answer("dynamodb", "describe_continuous_backups", {})
    assert_finds(
        stand_in.doctor("table"),
        ("table", "fault", "has no index `timeline`"),
        ("table", "fault", "stream is off.*--adopt-table tocsin-live"),
        ("table", "warning", "recovery is off"),
    )


def test_doctor_finds_a_stack_that_has_more_than_the_catalog(stand_in: StandIn) -> None:
    rows = stand_in.stack.doctor(
        "--catalog", stand_in.stack.catalog, "--env", "staging", path=stand_in.folder
    )
    extra = [row["detail"] for row in rows if "not in the catalog" in row["detail"]]
    assert sorted(detail.split(":")[5] for detail in extra) == ["orders", "payments.fifo"]


def test_a_check_that_is_refused_is_a_fault(stand_in: StandIn) -> None:
    rows = [row for row in stand_in.stack.doctor(path=stand_in.folder) if row["check"] != "stack"]
    assert len({row["check"] for row in rows}) == 7
    for row in rows:
        assert (row["verdict"], "AccessDenied" in row["detail"]) == ("fault", True), row


def test_adopting_stops_if_it_cannot_tell_whether_the_stack_runs(stand_in: StandIn) -> None:
    stack = stand_in.stack
    (stand_in.folder / "cloudformation-describe-stacks").unlink()
    command = stack.deploy_command("--adopt-table", stack.outputs["TableName"])
    done = stack.run(*command, path=stand_in.folder)
    assert done.returncode != 0
    assert "describe-stacks` failed" in done.stderr
    assert stack.get("/pauses") == []


def test_a_table_that_is_still_being_restored_is_not_adopted(stand_in: StandIn) -> None:
    stand_in.answer("dynamodb", "describe_table", {"Table": {"TableStatus": "CREATING"}})
    command = stand_in.stack.deploy_command("--adopt-table", "restored")
    done = stand_in.stack.run(*command, path=stand_in.folder)
    assert done.returncode != 0
    assert "restored is CREATING" in done.stderr
