"""The consumer that a team would write with Powertools for AWS Lambda (Python)."""

import json
import os
from pathlib import Path
from typing import Any

import boto3
import fastjsonschema
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.idempotency import (
    DynamoDBPersistenceLayer,
    IdempotencyConfig,
    idempotent_function,
)
from aws_lambda_powertools.utilities.typing import LambdaContext

# Compiled once: Powertools' own `validate` compiles the schema on every call.
validate = fastjsonschema.compile(
    {
        "type": "object",
        "required": ["specversion", "id", "source", "type", "data"],
        "properties": {
            "specversion": {"const": "1.0"},
            "id": {"type": "string", "minLength": 1},
            "source": {"const": "orders"},
            "type": {"const": "OrderShipped"},
            "time": {"type": "string", "format": "date-time"},
            "data": json.loads(Path(__file__).with_name("order.schema.json").read_text()),
        },
    }
)

logger = Logger(service="notifications")
processor = BatchProcessor(event_type=EventType.SQS)
sns = boto3.client("sns")
claims = DynamoDBPersistenceLayer(
    table_name=os.environ["IDEMPOTENCY_TABLE"], boto3_client=boto3.client("dynamodb")
)
idempotency = IdempotencyConfig(
    event_key_jmespath="[source, id]",
    payload_validation_jmespath="data",
    expires_after_seconds=30 * 24 * 3600,
)


@idempotent_function(data_keyword_argument="event", config=idempotency, persistence_store=claims)
def notify(event: dict[str, Any]) -> str:
    order = event["data"]
    customer = order["customer"]
    sent = sns.publish(
        PhoneNumber=customer["phone"],
        Message=(
            f"Hello {customer['name']}, order {order['orderId']} has shipped. "
            f"Track it at {order['trackingUrl']}"
        ),
        MessageAttributes={
            "AWS.SNS.SMS.SMSType": {"DataType": "String", "StringValue": "Transactional"}
        },
    )
    logger.info("sent", event_id=event["id"], message_id=sent["MessageId"])
    return sent["MessageId"]


def handle_record(record: SQSRecord) -> None:
    notify(event=validate(record.json_body))


def handler(batch: dict[str, Any], context: LambdaContext) -> PartialItemFailureResponse:
    idempotency.register_lambda_context(context)
    return process_partial_response(batch, handle_record, processor, context)
