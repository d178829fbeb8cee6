//! The handler of `relay`.

use serde::Deserialize;
use tocsin_core::relay::Relay;
use tocsin_domain::text::with_causes;
use tocsin_store::StreamImage;

use crate::BatchResponse;

#[derive(Deserialize)]
pub struct StreamBatch {
    #[serde(rename = "Records")]
    records: Vec<StreamRecord>,
}

#[derive(Deserialize)]
struct StreamRecord {
    dynamodb: Change,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Change {
    /// Absent for a deletion.
    new_image: Option<StreamImage>,
    sequence_number: Option<String>,
}

pub async fn relay(relay: &Relay, batch: StreamBatch) -> BatchResponse {
    let first = batch.records.first().and_then(|record| record.dynamodb.sequence_number.clone());
    let images: Vec<_> =
        batch.records.into_iter().filter_map(|record| record.dynamodb.new_image).collect();
    let failed = relay.relay(&images).await.err().map(|error| {
        tracing::error!(error = with_causes(&error), "batch failed");
        // Lambda replays from this record on, or all of the batch if it is not named.
        first.unwrap_or_default()
    });
    failed.into_iter().collect()
}
