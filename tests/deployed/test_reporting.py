"""What the stack says about its own work."""

import json

from emulator import Emulator, eventually
from stack import TOPIC_PREFIX, Stack, new_address, new_event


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
    alarms = aws.client("cloudwatch").describe_alarms(AlarmNamePrefix=f"{stack.name}-")
    alarms = [alarm for alarm in alarms["MetricAlarms"] if alarm["Namespace"] != "AWS/SQS"]
    assert {alarm["MetricName"] for alarm in alarms} == {m["Name"] for m in declared["Metrics"]}
    for alarm in alarms:
        assert alarm["Namespace"] == declared["Namespace"]
        assert alarm["Dimensions"] == [{"Name": name, "Value": report[name]} for name in dimensions]
        assert alarm["AlarmActions"] == [TOPIC_PREFIX + "alarms"]
    assert report["Unhealthy"] == 0
