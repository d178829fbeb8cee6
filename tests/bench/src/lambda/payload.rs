//! What Lambda's triggers deliver, at its real size.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    aws::{ACCOUNT, REGION},
    seed::API_KEY,
    workload::uuid,
};

const RECEIPT_HANDLE_BYTES: usize = 412;

pub fn sqs(queue: &str, bodies: impl IntoIterator<Item = String>) -> Value {
    let now = Timestamp::now().as_millisecond().to_string();
    let record = |body| {
        json!({
            "messageId": uuid(),
            "receiptHandle": "A".repeat(RECEIPT_HANDLE_BYTES),
            "body": body,
            "attributes": {
                "ApproximateReceiveCount": "1",
                "SentTimestamp": now,
                "SenderId": "AROAEXAMPLEPUBLISHER0",
                "ApproximateFirstReceiveTimestamp": now,
            },
            "messageAttributes": {},
            "md5OfBody": format!("{:032x}", fastrand::u128(..)),
            "eventSource": "aws:sqs",
            "eventSourceARN": format!("arn:aws:sqs:{REGION}:{ACCOUNT}:bench-{queue}"),
            "awsRegion": REGION,
        })
    };
    json!({"Records": bodies.into_iter().map(record).collect::<Vec<_>>()})
}

pub fn post_event(body: String) -> Value {
    json!({
        "version": "2.0",
        "routeKey": "POST /events",
        "rawPath": "/events",
        "rawQueryString": "",
        "headers": {
            "authorization": format!("Bearer {API_KEY}"),
            "content-length": body.len().to_string(),
            "content-type": "application/cloudevents+json",
            "host": "api.example.com",
            "user-agent": "tocsin-bench",
            "x-forwarded-for": "192.0.2.1",
            "x-forwarded-port": "443",
            "x-forwarded-proto": "https",
        },
        "requestContext": {
            "accountId": ACCOUNT,
            "apiId": "bench",
            "domainName": "api.example.com",
            "http": {
                "method": "POST",
                "path": "/events",
                "protocol": "HTTP/1.1",
                "sourceIp": "192.0.2.1",
                "userAgent": "tocsin-bench",
            },
            "requestId": uuid(),
            "routeKey": "POST /events",
            "stage": "$default",
            "timeEpoch": Timestamp::now().as_millisecond(),
        },
        "body": body,
        "isBase64Encoded": false,
    })
}
