// The consumer that a team would write with Powertools for AWS Lambda (TypeScript).

import { BatchProcessor, EventType, processPartialResponse } from "@aws-lambda-powertools/batch";
import { IdempotencyConfig, makeIdempotent } from "@aws-lambda-powertools/idempotency";
import { DynamoDBPersistenceLayer } from "@aws-lambda-powertools/idempotency/dynamodb";
import { Logger } from "@aws-lambda-powertools/logger";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { PublishCommand, SNSClient } from "@aws-sdk/client-sns";
import type { Context, SQSBatchResponse, SQSEvent, SQSRecord } from "aws-lambda";
import * as z from "zod";

const OrderShipped = z.object({
  specversion: z.literal("1.0"),
  id: z.string().min(1),
  source: z.literal("orders"),
  type: z.literal("OrderShipped"),
  time: z.iso.datetime().optional(),
  data: z.object({
    orderId: z.string().min(1),
    customer: z.object({ name: z.string(), phone: z.e164() }),
    items: z.int().min(1),
    trackingUrl: z.string(),
    note: z.string().optional(),
  }),
});

// The SDK's default of 50 sockets would make half of a batch of 100 wait.
const agent = { keepAlive: true, maxSockets: 100 };
const client = { requestHandler: { httpAgent: agent, httpsAgent: agent }, cacheMiddleware: true };

const logger = new Logger({ serviceName: "notifications" });
const processor = new BatchProcessor(EventType.SQS);
const sns = new SNSClient(client);
const claims = new DynamoDBPersistenceLayer({
  tableName: process.env.IDEMPOTENCY_TABLE ?? "",
  awsSdkV3Client: new DynamoDBClient(client),
});
const idempotency = new IdempotencyConfig({
  eventKeyJmesPath: "[source, id]",
  payloadValidationJmesPath: "data",
  expiresAfterSeconds: 30 * 24 * 3600,
});

const notify = makeIdempotent(
  async ({ id, data }: z.infer<typeof OrderShipped>) => {
    const { customer, orderId, trackingUrl } = data;
    const sent = await sns.send(
      new PublishCommand({
        PhoneNumber: customer.phone,
        Message: `Hello ${customer.name}, order ${orderId} has shipped. Track it at ${trackingUrl}`,
        MessageAttributes: {
          "AWS.SNS.SMS.SMSType": { DataType: "String", StringValue: "Transactional" },
        },
      }),
    );
    logger.info("sent", { eventId: id, messageId: sent.MessageId });
    return sent.MessageId;
  },
  { persistenceStore: claims, config: idempotency },
);

const handleRecord = async (record: SQSRecord) =>
  notify(OrderShipped.parse(JSON.parse(record.body)));

export async function handler(batch: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  idempotency.registerLambdaContext(context);
  return processPartialResponse(batch, handleRecord, processor, { context });
}
