"""The emulator enforces IAM, so the other tests show that each role is enough.

These show that it is no more than enough.
"""

import json
from collections.abc import Callable
from functools import partial

import pytest
from botocore.exceptions import ClientError

from emulator import Emulator
from stack import TOPIC_PREFIX, Stack

DELIVERY = {"get", "query", "delete", "email", "sms", "push", "own secret"}
REPORTING = {"queue work", "publish outcome", "own secret"}
ALLOWED = {
    "Ingest": {"get", "query", "delete", "own secret"},
    "Relay": {"get"} | REPORTING,
    "Consumer": DELIVERY,
    "Retrier": DELIVERY | {"query index"},
    "Admin": DELIVERY | {"query index"},
    "Scheduler": {"get", "query", "query index", "delete"} | REPORTING,
}


def borrow(aws: Emulator, role: str) -> Callable:
    """Makes clients that have a role's policies. Only Lambda may assume the role itself."""
    iam, twin = aws.client("iam"), f"twin-{role}"[:64]
    trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": "*"}}
    document = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
    arn = iam.create_role(RoleName=twin, AssumeRolePolicyDocument=document)["Role"]["Arn"]
    for name in iam.list_role_policies(RoleName=role)["PolicyNames"]:
        document = json.dumps(iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"])
        iam.put_role_policy(RoleName=twin, PolicyName=name, PolicyDocument=document)
    for policy in iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]:
        iam.attach_role_policy(RoleName=twin, PolicyArn=policy["PolicyArn"])

    assumed = aws.client("sts").assume_role(RoleArn=arn, RoleSessionName="test")["Credentials"]
    return partial(
        aws.client,
        aws_access_key_id=assumed["AccessKeyId"],
        aws_secret_access_key=assumed["SecretAccessKey"],
        aws_session_token=assumed["SessionToken"],
    )


def is_allowed(call: Callable) -> bool:
    try:
        call()
    except ClientError as error:
        code = error.response["Error"]["Code"]
        return "AccessDenied" not in code and code != "AuthorizationError"
    return True


@pytest.mark.parametrize("function", ALLOWED)
def test_a_role_allows_only_its_own_work(aws: Emulator, stack: Stack, function: str) -> None:
    client = borrow(aws, stack.resource(f"{function}Role"))
    dynamodb, ses, sns, sqs = map(client, ["dynamodb", "sesv2", "sns", "sqs"])
    secrets = client("secretsmanager")
    table = {"TableName": stack.outputs["TableName"]}
    key = {"pk": {"S": "absent"}, "sk": {"S": "absent"}}

    def query(attribute: str, **index: str) -> None:
        dynamodb.query(
            **table,
            **index,
            KeyConditionExpression=f"{attribute} = :key",
            ExpressionAttributeValues={":key": {"S": "absent"}},
        )

    # Sends have no body: IAM is asked first, and what it lets through is refused as invalid.
    calls = {
        "get": lambda: dynamodb.get_item(**table, Key=key),
        "delete": lambda: dynamodb.delete_item(**table, Key=key),
        "query": lambda: query("pk"),
        "query index": lambda: query("s", IndexName="state"),
        "scan": lambda: dynamodb.scan(**table, Limit=1),
        "email": lambda: ses.send_email(FromEmailAddress="no-reply@example.com", Content={}),
        "sms": lambda: sns.publish(PhoneNumber="+12025550100", Message=""),
        "push": lambda: sns.publish(TargetArn=TOPIC_PREFIX + "endpoint/GCM/app/1", Message=""),
        "own secret": lambda: secrets.get_secret_value(SecretId=f"tocsin/{stack.name}/smtp"),
        "other secret": lambda: secrets.get_secret_value(SecretId="tocsin/other/smtp"),
        "publish outcome": lambda: sns.publish(
            TopicArn=stack.outputs["OutcomesTopicArn"], Message=""
        ),
        "publish event": lambda: sns.publish(TopicArn=TOPIC_PREFIX + "orders", Message=""),
        "queue work": lambda: sqs.send_message(
            QueueUrl=stack.resource("WorkQueue"), MessageBody=""
        ),
        "queue event": lambda: sqs.send_message(
            QueueUrl=stack.outputs["IntakeQueueUrl"], MessageBody=""
        ),
    }
    assert {name for name, call in calls.items() if is_allowed(call)} == ALLOWED[function]
