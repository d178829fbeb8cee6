"""One stack's life: healthy, broken by hand, deleted, and succeeded by one that adopts its table.

Each fixture builds on the last, so a test can run alone, but the order in this file matters.
"""

import json
import re
import shutil
import time
from pathlib import Path

import pytest

import quirks
from emulator import ROOT, Emulator, eventually
from findings import assert_finds
from stack import FUNCTIONS, TOPIC_PREFIX, Stack, new_address, new_event

ALARMS = TOPIC_PREFIX + "alarms"


def generated(stack: Stack, prefix: str) -> list[str]:
    """The physical ids of the resources that `tocsin deploy` added."""
    listed = stack.aws.client("cloudformation").list_stack_resources(StackName=stack.name)
    resources = listed["StackResourceSummaries"]
    return [r["PhysicalResourceId"] for r in resources if r["LogicalResourceId"].startswith(prefix)]


def new_shipment() -> tuple[dict, str]:
    address = new_address("staff.example.com")
    return new_event("OrderShipped", {"email": address}), address


@pytest.fixture(scope="module")
def delivered(staging: Stack) -> tuple[dict, str]:
    """An event that the first stack delivered, and to whom."""
    event, address = new_shipment()
    staging.publish(event, "staging-orders")
    assert staging.finished_messages(event)[0]["status"] == "sent"
    return event, address


@pytest.fixture(scope="module")
def on_call(aws: Emulator) -> str:
    """A subscription to the alarms."""
    aws.client("sqs").create_queue(QueueName="pager")
    pager = "arn:aws:sqs:us-east-1:000000000000:pager"
    made = aws.client("sns").subscribe(TopicArn=ALARMS, Protocol="sqs", Endpoint=pager)
    return made["SubscriptionArn"]


def doctor(stack: Stack, *options: str | Path) -> list[dict]:
    """Less the warning of `unhealthy`, which fires or not by when the scheduler first ran."""
    rows = stack.doctor(*options)
    return [row for row in rows if "-unhealthy is firing" not in row["detail"]]


@pytest.mark.usefixtures("on_call")
def test_doctor_passes_a_healthy_stack(aws: Emulator, staging: Stack) -> None:
    quirks.finish_table(aws, staging.outputs["TableName"])
    rows = doctor(staging)
    assert_finds(rows)
    assert {"subscriptions", "triggers", "redrive", "table", "sender", "ses"} <= {
        row["check"] for row in rows
    }


def test_doctor_names_a_stack_that_is_not_there(staging: Stack) -> None:
    done = staging.run("doctor", "--stack", "absent", "--catalog", staging.catalog)
    assert done.returncode != 0
    assert "there is no stack `absent`" in done.stderr


def test_a_table_that_is_in_use_or_unfit_is_not_adopted(
    aws: Emulator, stack: Stack, staging: Stack
) -> None:
    aws.client("dynamodb").create_table(
        TableName="orders",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "pk", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    refusals = {
        stack.outputs["TableName"]: "the stack `live` is using",
        "orders": "has no index",
        "absent": "has no table absent",
    }
    for table, refusal in refusals.items():
        done = staging.run(*staging.deploy_command("--adopt-table", table))
        assert done.returncode != 0
        assert refusal in done.stderr
    assert stack.get("/pauses") == []
    assert aws.client("dynamodb").scan(TableName="orders")["Items"] == []


@pytest.mark.usefixtures("delivered")
def test_doctor_finds_what_was_changed_by_hand(
    aws: Emulator, staging: Stack, on_call: str, tmp_path: Path
) -> None:
    sns, sqs, events, lambda_ = map(aws.client, ["sns", "sqs", "events", "lambda"])
    dynamodb, cloudwatch = aws.client("dynamodb"), aws.client("cloudwatch")
    table = staging.outputs["TableName"]
    quirks.finish_table(aws, table)

    orders, payments = sorted(generated(staging, "Subscription"))
    sns.set_subscription_attributes(
        SubscriptionArn=orders, AttributeName="FilterPolicy", AttributeValue='{"type": ["Other"]}'
    )
    sns.unsubscribe(SubscriptionArn=payments)
    sns.set_subscription_attributes(
        SubscriptionArn=staging.resource("FeedbackSubscription"),
        AttributeName="RawMessageDelivery",
        AttributeValue="true",
    )
    [rule] = generated(staging, "Rule")
    events.disable_rule(Name=re.split("[|/]", rule)[-1], EventBusName="warehouse")
    empty = json.dumps({"Version": "2012-10-17", "Statement": []})
    sqs.set_queue_attributes(
        QueueUrl=staging.resource("FifoIntakeQueue"), Attributes={"Policy": empty}
    )

    lambda_.update_event_source_mapping(UUID=staging.resource("ConsumerIntake"), Enabled=False)
    lambda_.update_event_source_mapping(
        UUID=staging.resource("RelayChanges"), FunctionResponseTypes=[]
    )
    lambda_.delete_event_source_mapping(UUID=staging.resource("RetrierWorkDead"))
    events.disable_rule(Name=staging.resource("SchedulerEveryMinute"))
    elsewhere = {"deadLetterTargetArn": "arn:aws:sqs:us-east-1:000000000000:pager"}
    sqs.set_queue_attributes(
        QueueUrl=staging.resource("WorkQueue"),
        Attributes={"RedrivePolicy": json.dumps(elsewhere | {"maxReceiveCount": 5})},
    )

    dynamodb.update_time_to_live(
        TableName=table, TimeToLiveSpecification={"Enabled": False, "AttributeName": "ttl"}
    )
    dynamodb.update_continuous_backups(
        TableName=table, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": False}
    )
    sns.unsubscribe(SubscriptionArn=on_call)
    cloudwatch.disable_alarm_actions(AlarmNames=["staging-intake-late"])
    cloudwatch.delete_alarms(AlarmNames=["staging-unreached"])

    # And the catalog has moved on: another bus, and another sender.
    catalog = shutil.copytree(staging.catalog, tmp_path / "catalog")
    settings = (catalog / "tocsin.toml").read_text().replace("staging@example.com", "a@example.net")
    (catalog / "tocsin.toml").write_text(settings + '\n[sources.returns]\nbus = "depot"\n')

    assert_finds(
        doctor(staging, "--catalog", catalog, "--env", "staging"),
        ("subscriptions", "fault", "staging-orders: its filter is not the catalog's"),
        ("subscriptions", "fault", "staging-payments.fifo: its subscription is gone"),
        ("subscriptions", "fault", "staging-feedback: RawMessageDelivery was changed"),
        ("subscriptions", "fault", "warehouse: its rule is disabled"),
        ("subscriptions", "fault", "intake.fifo: its policy does not admit .*staging-payments"),
        ("subscriptions", "fault", "depot: the stack lacks what the catalog asks for"),
        ("triggers", "fault", "consumer: its trigger for staging-intake is Disabled; .* --enabled"),
        ("triggers", "fault", "relay: .* ignores partial batch replies"),
        ("triggers", "fault", "retrier: its trigger for staging-work-dead is missing"),
        ("triggers", "fault", "the scheduler's timer.* is disabled"),
        ("redrive", "fault", "staging-work does not redrive to staging-work-dead"),
        ("table", "fault", "time to live is off"),
        ("table", "warning", "point-in-time recovery is off"),
        ("alarms", "fault", f"nobody hears {ALARMS}"),
        ("alarms", "fault", "staging-intake-late is muted"),
        ("alarms", "fault", "staging-unreached is gone"),
        ("sender", "fault", "neither a@example.net nor its domain"),
    )


@pytest.fixture(scope="module")
def heir(aws: Emulator, bundle: Path, staging: Stack, delivered: tuple) -> Stack:
    staging.delete()
    assert aws.client("dynamodb").scan(TableName=staging.outputs["TableName"])["Items"]
    return Stack(aws, bundle, "heir", env="staging", adopting=staging)


def assert_runs_on(stack: Stack, table: str) -> None:
    aws = stack.aws
    assert stack.outputs["TableName"] == table
    assert f"tocsin-{stack.name}" not in aws.client("dynamodb").list_tables()["TableNames"]
    for function in FUNCTIONS:
        about = aws.client("lambda").get_function_configuration(FunctionName=f"heir-{function}")
        assert about["Environment"]["Variables"]["TOCSIN_TABLE"] == table
    listed = aws.client("lambda").list_event_source_mappings(FunctionName="heir-relay")
    stream = aws.client("dynamodb").describe_table(TableName=table)["Table"]["LatestStreamArn"]
    assert [each["EventSourceArn"] for each in listed["EventSourceMappings"]] == [stream]
    dashboard = aws.client("cloudwatch").get_dashboard(DashboardName=stack.outputs["DashboardName"])
    assert f'"TableName", "{table}"' in dashboard["DashboardBody"]


def test_a_new_stack_adopts_a_retained_table_and_starts_paused(
    aws: Emulator, heir: Stack, delivered: tuple[dict, str]
) -> None:
    assert_runs_on(heir, "tocsin-staging")
    # Every call here is made with the old stack's key.
    assert [pause["note"] for pause in heir.get("/pauses")] == ["the table was adopted"]
    old, old_address = delivered
    assert heir.request("/events", old)[0] == 200
    heir.publish(old, "staging-orders")

    event, address = new_shipment()
    heir.publish(event, "staging-orders")
    path = f"/notifications?eventId={event['id']}"
    eventually("the hold", lambda: [each["reasonCode"] for each in heir.get(path)] == ["paused"])
    assert aws.emails_to(address) == []

    heir.tocsin("resume", "--all")
    assert heir.finished_messages(event)[0]["status"] == "sent"
    assert (len(aws.emails_to(address)), len(aws.emails_to(old_address))) == (1, 1)

    # The old stream is read again and its last hour is rebuilt, and nothing is counted twice.
    def exact() -> bool:
        heir.run_scheduler()
        stats, messages = heir.get("/notifications/stats"), heir.get("/notifications")
        sent = sum(each["status"] == "sent" for each in messages)
        return (stats["messages"], stats["sentMessages"]) == (len(messages), sent)

    eventually("the stats to match the messages", exact)
    assert heir.get("/health/report")["problems"] == []


def test_a_running_stack_moves_to_a_restored_table(aws: Emulator, heir: Stack) -> None:
    dynamodb, restored = aws.client("dynamodb"), "tocsin-restored"
    dynamodb.restore_table_to_point_in_time(
        SourceTableName="tocsin-staging", TargetTableName=restored, UseLatestRestorableTime=True
    )
    assert "LatestStreamArn" not in dynamodb.describe_table(TableName=restored)["Table"]
    forgotten, _ = new_shipment()
    assert heir.request("/events", forgotten)[0] == 202

    heir.deploy("--adopt-table", restored)
    assert_runs_on(heir, restored)
    assert [pause["note"] for pause in heir.get("/pauses")] == ["the table was adopted"]
    assert heir.request("/events", forgotten)[0] == 202
    # Only the new stream, by way of the relay, gets the retrier to look at it this soon.
    path = f"/notifications?eventId={forgotten['id']}"
    eventually("the hold", lambda: [each["reasonCode"] for each in heir.get(path)] == ["paused"])

    key = heir.bootstrap("--table", restored)
    assert heir.call("GET", "/keys", {"Authorization": f"Bearer {key}"})[0] == 200
    expiry = dynamodb.describe_time_to_live(TableName=restored)["TimeToLiveDescription"]
    assert expiry == {"TimeToLiveStatus": "ENABLED", "AttributeName": "ttl"}
    backups = dynamodb.describe_continuous_backups(TableName=restored)
    recovery = backups["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]
    assert recovery["PointInTimeRecoveryStatus"] == "ENABLED"


@pytest.fixture(scope="module")
def hollow(heir: Stack, bundle: Path) -> Path:
    """Resumes `heir`, and answers a bundle of empty functions, which take no time to zip."""
    assert heir.request("/pauses/resume", {})[0] in (200, 202)
    hollow = bundle.with_name("hollow")
    for function in FUNCTIONS:
        (hollow / "functions" / function).mkdir(parents=True)
        (hollow / "functions" / function / "bootstrap").touch()
    shutil.copy(bundle / "bundle.json", hollow)
    shutil.copy(ROOT / "infra/template.yaml", hollow)
    return hollow


def stored(stack: Stack, sort_key: str) -> list[dict]:
    items = stack.aws.client("dynamodb").scan(TableName=stack.outputs["TableName"])["Items"]
    return [json.loads(item["j"]["S"]) for item in items if item["sk"]["S"] == sort_key]


def test_deploying_with_the_option_again_does_not_pause(heir: Stack, hollow: Path) -> None:
    table = heir.outputs["TableName"]
    heir.deploy("--bundle", hollow, "--adopt-table", table)
    assert_runs_on(heir, table)
    assert [each["list"] for each in stored(heir, "pauses")] == [[]]


def test_the_option_repairs_a_stream_that_was_turned_off(heir: Stack, hollow: Path) -> None:
    table, now = heir.outputs["TableName"], time.time()
    off = {"StreamEnabled": False}
    heir.aws.client("dynamodb").update_table(TableName=table, StreamSpecification=off)
    heir.deploy("--bundle", hollow, "--adopt-table", table)
    assert_runs_on(heir, table)
    assert [each["list"] for each in stored(heir, "pauses")] == [[]]
    assert [each["until"] / 1000 > now for each in stored(heir, "rebuild")] == [True]


def test_a_deploy_without_the_option_keeps_the_table(heir: Stack, hollow: Path) -> None:
    table = heir.outputs["TableName"]
    heir.deploy("--bundle", hollow)
    assert_runs_on(heir, table)
    heir.delete()
    assert heir.aws.client("dynamodb").scan(TableName=table)["Items"]
