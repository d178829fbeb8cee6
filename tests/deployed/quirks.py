"""Corrections to ministack's IAM, so that the template can be written for AWS."""

import json

from emulator import Emulator


def allow_batches(aws: Emulator, role: str) -> None:
    """AWS authorises a batch as the action it repeats; ministack wants an action of its own."""
    iam = aws.client("iam")
    statements = []
    for name in iam.list_role_policies(RoleName=role)["PolicyNames"]:
        policy = iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"]
        for statement in policy["Statement"]:
            if statement["Action"] in ("sqs:SendMessage", "sns:Publish"):
                statements.append(statement | {"Action": statement["Action"] + "Batch"})
    document = json.dumps({"Version": "2012-10-17", "Statement": statements})
    iam.put_role_policy(RoleName=role, PolicyName="batches", PolicyDocument=document)


def close_topic(aws: Emulator, topic: str, like: str) -> None:
    """Ministack lets anyone publish to a topic that a template made. Other topics are closed."""
    sns = aws.client("sns")
    policy = sns.get_topic_attributes(TopicArn=like)["Attributes"]["Policy"]
    sns.set_topic_attributes(
        TopicArn=topic, AttributeName="Policy", AttributeValue=policy.replace(like, topic)
    )
