"""What the stack says about its own work."""

import json
import re
import uuid

from emulator import ROOT, Emulator, eventually
from stack import TOPIC_PREFIX, Stack, new_address, new_event

# AWS's own metrics that may be charted, by namespace and dimension.
AWS_METRICS = {
    ("AWS/ApiGateway", "ApiId"): {"Count", "4xx", "5xx"},
    ("AWS/DynamoDB", "TableName"): {"ReadThrottleEvents", "WriteThrottleEvents"},
    ("AWS/Lambda", "FunctionName"): {"Errors", "Throttles", "IteratorAge"},
    ("AWS/SES", None): {"Reputation.BounceRate", "Reputation.ComplaintRate"},
    ("AWS/SQS", "QueueName"): {
        "ApproximateAgeOfOldestMessage",
        "ApproximateNumberOfMessagesVisible",
        "NumberOfMessagesReceived",
    },
}


def emitted_metrics() -> set[str]:
    """From the source, since the scheduler leaves most of them out while they are zero."""
    source = (ROOT / "shared/lambda/src/timer.rs").read_text()
    return set(re.findall(r'\(\s*"([A-Z][a-z]\w+)",', source))


def alarms_of(stack: Stack) -> list[dict]:
    listed = stack.aws.client("cloudwatch").describe_alarms(AlarmNamePrefix=f"{stack.name}-")
    return listed["MetricAlarms"]


def test_an_outcome_arrives_on_the_outcomes_topic(aws: Emulator, stack: Stack) -> None:
    sqs, topic = aws.client("sqs"), stack.outputs["OutcomesTopicArn"]
    arn = "arn:aws:sqs:us-east-1:000000000000:listener"
    grant = {
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": arn,
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [grant]})
    url = sqs.create_queue(QueueName="listener", Attributes={"Policy": policy})["QueueUrl"]
    aws.client("sns").subscribe(
        TopicArn=topic, Protocol="sqs", Endpoint=arn, Attributes={"RawMessageDelivery": "true"}
    )

    event = new_event("OrderShipped", {"email": new_address()}) | {"correlationid": "checkout-1"}
    stack.publish(event)

    def outcomes() -> list[dict]:
        received = sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages", [])
        bodies = [json.loads(each["Body"]) for each in received]
        return [body for body in bodies if body.get("causationid") == event["id"]]

    outcome = eventually("the outcome", outcomes)[0]
    [message] = stack.finished_messages(event)
    assert outcome["type"] == "tocsin.message.sent"
    assert outcome["correlationid"] == "checkout-1"
    assert outcome["data"]["messageId"] == message["id"]


def test_a_function_logs_each_attempt(aws: Emulator, stack: Stack) -> None:
    event = new_event("OrderShipped", {"email": new_address()})
    stack.publish(event)
    [message] = stack.finished_messages(event)

    def lines() -> list[str]:
        group = f"/aws/lambda/{stack.name}-consumer"
        logged = aws.client("logs").filter_log_events(logGroupName=group)["events"]
        every = [line for each in logged for line in each["message"].splitlines()]
        return [line for line in every if message["id"] in line]

    [line] = eventually("the attempt's log line", lines, seconds=20)
    attempt = json.loads(line)
    assert (attempt["message"], attempt["result"]) == ("attempt", "sent")


def test_stats_are_exact_once_the_scheduler_has_run(stack: Stack) -> None:
    event = new_event("OrderShipped", [{"email": new_address()} for _ in range(3)])
    stack.publish(event)
    stack.publish(event)
    stack.finished_messages(event, 3)

    def exact() -> bool:
        stack.run_scheduler()
        messages = stack.get("/notifications?take=500")
        counted = {
            "messages": len(messages),
            "sentMessages": sum(each["status"] == "sent" for each in messages),
            "failedMessages": sum(each["status"] == "failed" for each in messages),
            "deliveryAttempts": sum(each["attemptCount"] for each in messages),
            "processedEvents": len({each["eventId"] for each in messages}),
        }
        stats = stack.get("/notifications/stats")
        print(counted, stats)
        return counted.items() <= stats.items()

    eventually("the stats to match the messages", exact)


def test_the_scheduler_prints_the_metrics_that_the_alarms_watch(
    aws: Emulator, stack: Stack
) -> None:
    stack.run_scheduler()

    def reports() -> list[dict]:
        log = aws.client("logs").filter_log_events(logGroupName=stack.resource("SchedulerLogs"))
        lines = [line for event in log["events"] for line in event["message"].splitlines()]
        return [json.loads(line) for line in lines if '"_aws"' in line]

    report = eventually("the scheduler's metrics", reports)[-1]
    [declared] = report["_aws"]["CloudWatchMetrics"]
    [dimensions] = declared["Dimensions"]
    alarms = [alarm for alarm in alarms_of(stack) if alarm["Namespace"] != "AWS/SQS"]
    assert alarms
    assert {alarm["MetricName"] for alarm in alarms} <= {m["Name"] for m in declared["Metrics"]}
    # The dashboard's test goes by this list.
    assert {m["Name"] for m in declared["Metrics"]} <= emitted_metrics()
    for alarm in alarms:
        assert alarm["Namespace"] == declared["Namespace"]
        assert alarm["Dimensions"] == [{"Name": name, "Value": report[name]} for name in dimensions]
        assert alarm["AlarmActions"] == [TOPIC_PREFIX + "alarms"]
    assert report["Unhealthy"] == 0


def test_the_dashboard_shows_only_what_exists(aws: Emulator, stack: Stack) -> None:
    dashboard = aws.client("cloudwatch").get_dashboard(DashboardName=stack.outputs["DashboardName"])
    widgets = [each["properties"] for each in json.loads(dashboard["DashboardBody"])["widgets"]]
    listed = aws.client("cloudformation").list_stack_resources(StackName=stack.name)
    ids = [each["PhysicalResourceId"] for each in listed["StackResourceSummaries"]]
    names = {stack.name, None, *ids, *(each.rpartition("/")[2] for each in ids)}

    known = AWS_METRICS | {("Tocsin", "Stack"): emitted_metrics()}
    charted = [line for widget in widgets for line in widget.get("metrics", [])]
    for line in charted:
        namespace, metric, *rest = (part for part in line if isinstance(part, str))
        dimension, value = rest or (None, None)
        assert metric in known[namespace, dimension], line
        assert value in names, line
    assert {line[1] for line in charted if line[0] == "Tocsin"} == emitted_metrics()

    [shown] = [widget["alarms"] for widget in widgets if "alarms" in widget]
    assert sorted(shown) == sorted(alarm["AlarmArn"] for alarm in alarms_of(stack))
    [query] = [widget["query"] for widget in widgets if "query" in widget]
    logs = {each for each in ids if each.startswith("/aws/lambda/")}
    assert set(re.findall(r"SOURCE '(.*?)'", query)) == logs


def test_each_alarm_points_to_its_entry_in_the_runbook(stack: Stack) -> None:
    runbook = (ROOT / "docs/runbook.md").read_text()
    section = runbook.partition("\n## Alarms\n")[2].partition("\n## ")[0]
    entries = re.findall(r"^### (.+)\n\n[^#]", section, re.MULTILINE)
    alarms = {each["AlarmName"].removeprefix(f"{stack.name}-"): each for each in alarms_of(stack)}
    assert entries
    assert sorted(entries) == sorted(alarms)
    for name, alarm in alarms.items():
        assert alarm["AlarmDescription"].endswith(f"docs/runbook.md#{name}")


def test_the_relay_exports_spans(stack: Stack, collector: tuple[str, list[dict]]) -> None:
    trace, publisher = uuid.uuid4().hex, uuid.uuid4().hex[:16]
    event = new_event("OrderShipped", {"email": new_address()})
    stack.publish(event | {"traceparent": f"00-{trace}-{publisher}-01"})

    def spans() -> dict[str, dict]:
        found = {span["name"]: span for span in collector[1] if span["traceId"] == trace}
        return found if "outcome sent" in found else {}

    found = eventually("the spans", spans)
    assert set(found) == {"accept OrderShipped", "attempt email", "outcome sent"}
    assert found["accept OrderShipped"]["parentSpanId"] == publisher
    requests = {(span["path"], span["key"]) for span in found.values()}
    assert requests == {("/v1/traces", "from the secret")}
