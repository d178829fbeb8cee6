//! The loop that takes invocations from Lambda, and what handlers of batches answer.

use std::time::Duration;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use tocsin_domain::time::{Clock, DAY, Time};

use crate::SystemClock;

/// Calls `handler` with each invocation's payload and deadline, for as long as the instance lives.
pub async fn run<In: DeserializeOwned, Out: Serialize>(
    handler: impl AsyncFn(In, Time) -> Result<Out, Error>,
) -> Result<(), Error> {
    // The runtime's own decoding tracks the path to every field, which doubles its cost.
    let handle = async |event: LambdaEvent<Box<RawValue>>| {
        let payload = serde_json::from_str(event.payload.get());
        // The error may quote the payload.
        let payload =
            payload.map_err(|error| format!("unexpected payload, at column {}", error.column()))?;
        drop(event.payload);
        handler(payload, deadline(event.context.deadline)).await
    };
    lambda_runtime::run(service_fn(&handle)).await
}

/// Lambda sends an instant. `cargo lambda watch` sends a length of time in its place.
fn deadline(millis: u64) -> Time {
    let length = Duration::from_millis(millis);
    if length < DAY { SystemClock.now() + length } else { Time(0) + length }
}

/// Which records of a batch must come back.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchResponse {
    pub batch_item_failures: Vec<Failure>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub item_identifier: String,
}

impl FromIterator<String> for BatchResponse {
    fn from_iter<I: IntoIterator<Item = String>>(ids: I) -> Self {
        let failures = ids.into_iter().map(|item_identifier| Failure { item_identifier });
        BatchResponse { batch_item_failures: failures.collect() }
    }
}
