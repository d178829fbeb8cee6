//! Hints: what the work queue carries. One only names an item, and may be lost or repeated.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use tocsin_domain::{id::ItemKey, record::Record, time::Time};
use tocsin_store::{AnyItem, tenant_tag};

use super::BATCH;

/// The longest that SQS can delay a message.
pub const MAX_DELAY: Duration = Duration::from_secs(900);

/// Tells a worker to look at a record.
#[derive(Debug, Clone)]
pub struct Hint {
    pub key: ItemKey,
    pub due: Time,
    /// Stands for the tenant, so that the queue can be fair.
    pub group: String,
}

impl Hint {
    pub fn body(&self) -> String {
        serde_json::to_string(&self.key).expect("plain data")
    }

    /// `None` unless the item is waiting. A longer wait than the queue's is left to the sweep.
    pub(super) fn for_item(key: &ItemKey, item: &AnyItem, now: Time) -> Option<Hint> {
        let (due, group) = match item {
            AnyItem::Record(record) => {
                let due = record.waiting_until().filter(|due| *due <= now + MAX_DELAY)?;
                (due, tenant_tag(&record.event.tenant) + class_of(record))
            }
            AnyItem::Job(job) => (
                job.waiting_until()?,
                tenant_tag(job.tenant.as_deref().unwrap_or_default()) + "-job",
            ),
            _ => return None,
        };
        Some(Hint { key: key.clone(), due, group })
    }
}

/// A fair queue serves a quiet group first, which is how an urgent message overtakes a backlog.
fn class_of(record: &Record) -> &'static str {
    match record.message.as_ref().map(|message| &message.spec.options) {
        _ if record.fan_out().is_some() => "-plan",
        Some(options) if options.urgent => "-urgent",
        Some(options) if options.group.is_some() => "-bulk",
        _ => "",
    }
}

#[async_trait]
pub trait WorkQueue: Send + Sync {
    /// Up to ten. Says how many were accepted.
    async fn send(&self, hints: &[Hint]) -> usize;
}

/// Says how many were accepted.
pub(crate) async fn send_hints(queue: &dyn WorkQueue, hints: &[Hint]) -> usize {
    let batches: Vec<_> = hints.chunks(BATCH).map(|batch| queue.send(batch)).collect();
    stream::iter(batches).buffer_unordered(32).collect::<Vec<_>>().await.iter().sum()
}
