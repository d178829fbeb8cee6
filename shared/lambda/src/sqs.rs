//! The handlers of `consumer` and `retrier`. Records are read leniently: only the id is needed.

use std::collections::HashMap;

use serde::Deserialize;
use tocsin_core::worker::{Consumer, QueueRecord, Retrier};
use tocsin_domain::{arrival::Arrival, time::Time};

use crate::BatchResponse;

#[derive(Deserialize)]
pub struct SqsBatch {
    #[serde(rename = "Records")]
    records: Vec<SqsRecord>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SqsRecord {
    message_id: String,
    body: Option<String>,
    attributes: Option<Attributes>,
    message_attributes: Option<HashMap<String, Attribute>>,
    #[serde(rename = "eventSourceARN")]
    queue: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attributes {
    sent_timestamp: Option<String>,
    message_group_id: Option<String>,
    sequence_number: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attribute {
    string_value: Option<String>,
}

impl From<SqsRecord> for QueueRecord {
    fn from(record: SqsRecord) -> Self {
        let attributes = record.attributes.unwrap_or_default();
        // On a standard queue a group only names a tenant, and promises no order.
        let is_fifo = attributes.sequence_number.is_some()
            || record.queue.is_some_and(|queue| queue.ends_with(".fifo"));
        let mut arrival = Arrival {
            id: Some(record.message_id.clone()),
            time: attributes.sent_timestamp.and_then(|millis| millis.parse().ok()).map(Time),
            queued: true,
            ..Arrival::default()
        };
        for (name, attribute) in record.message_attributes.into_iter().flatten() {
            attribute.string_value.iter().for_each(|value| arrival.add_attribute(&name, value));
        }
        arrival.source = arrival.attributes.get("tocsin-source").cloned();
        let (body, group) =
            (record.body.unwrap_or_default(), attributes.message_group_id.filter(|_| is_fifo));
        QueueRecord { id: record.message_id, body, arrival, group }
    }
}

impl SqsBatch {
    fn into_records(self) -> Vec<QueueRecord> {
        self.records.into_iter().map(Into::into).collect()
    }
}

pub async fn consumer(consumer: &Consumer, batch: SqsBatch, deadline: Time) -> BatchResponse {
    consumer.consume(&batch.into_records(), deadline).await.into_iter().collect()
}

/// Serves the work queue, and drains every dead-letter queue. A batch comes from one queue.
pub async fn retrier(retrier: &Retrier, batch: SqsBatch, deadline: Time) -> BatchResponse {
    let queue = batch.records.first().and_then(|record| record.queue.clone()).unwrap_or_default();
    let records = batch.into_records();
    let failed = match queue.trim_end_matches(".fifo") {
        name if name.ends_with("-intake-dead") => retrier.drain_intake(&records, deadline).await,
        name if name.ends_with("-work-dead") => retrier.drain_hints(&records, deadline).await,
        _ => retrier.follow_hints(&records, deadline).await,
    };
    failed.into_iter().collect()
}
