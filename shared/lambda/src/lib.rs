//! Lambda's side of things: its payloads, its environment, and the AWS clients.

pub mod aws;
mod clock;
mod collector;
mod connector;
mod function;
mod http;
mod logs;
mod providers;
mod queues;
mod runtime;
mod secrets;
mod sqs;
mod stream;
mod timer;

pub use clock::SystemClock;
pub use collector::span_exporter;
pub use function::Function;
pub use http::{serve, without_stage};
pub use lambda_runtime::Error;
pub use logs::log_as_json;
pub use providers::providers;
pub use queues::{SnsTopic, SqsQueue};
pub use runtime::{BatchResponse, Failure, run};
pub use serde::de::IgnoredAny as AnyPayload;
pub use sqs::{SqsBatch, consumer, retrier};
pub use stream::{StreamBatch, relay};
pub use timer::scheduler;

/// The SDK makes hundreds of small allocations for each call.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
