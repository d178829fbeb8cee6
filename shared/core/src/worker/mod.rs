//! Works through batches from the queues. Each function here takes the time when its invocation
//! will be stopped, and returns the ids of the records that must come back.

mod consumer;
mod expiry;
mod retrier;

pub use consumer::Consumer;
pub use retrier::Retrier;
use tocsin_domain::arrival::Arrival;

/// One message from a queue.
#[derive(Clone)]
pub struct QueueRecord {
    pub id: String,
    pub body: String,
    pub arrival: Arrival,
    /// Its message group, on a FIFO queue.
    pub group: Option<String>,
}
