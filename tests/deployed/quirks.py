"""Corrections to ministack, so that the template can be written for AWS."""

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


def allow_email(aws: Emulator, role: str) -> None:
    """AWS authorises an email on its identity and configuration set; ministack on `*`."""
    iam = aws.client("iam")
    statements = []
    for attached in iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]:
        arn = attached["PolicyArn"]
        version = iam.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
        policy = iam.get_policy_version(PolicyArn=arn, VersionId=version)["PolicyVersion"]
        for statement in policy["Document"]["Statement"]:
            if statement["Action"] == "ses:SendEmail":
                statements.append(statement | {"Resource": "*"})
    document = json.dumps({"Version": "2012-10-17", "Statement": statements})
    iam.put_role_policy(RoleName=role, PolicyName="email", PolicyDocument=document)


def close_topic(aws: Emulator, topic: str, like: str) -> None:
    """Ministack lets anyone publish to a topic that a template made. Other topics are closed."""
    sns = aws.client("sns")
    policy = sns.get_topic_attributes(TopicArn=like)["Attributes"]["Policy"]
    sns.set_topic_attributes(
        TopicArn=topic, AttributeName="Policy", AttributeValue=policy.replace(like, topic)
    )


def finish_table(aws: Emulator, table: str) -> None:
    """Ministack applies neither the time to live nor the recovery that a template asks for."""
    dynamodb = aws.client("dynamodb")
    expiry = dynamodb.describe_time_to_live(TableName=table)["TimeToLiveDescription"]
    if expiry["TimeToLiveStatus"] != "ENABLED":
        dynamodb.update_time_to_live(
            TableName=table, TimeToLiveSpecification={"Enabled": True, "AttributeName": "ttl"}
        )
    dynamodb.update_continuous_backups(
        TableName=table, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
    )
