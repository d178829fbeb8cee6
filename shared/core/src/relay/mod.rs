//! Follows the table's stream: calls workers to waiting records, publishes outcomes, and reports
//! what there is to count and to trace.
//!
//! Only the table being down stops it. A hint that the queue refuses is left to the scheduler's
//! sweep, an outcome that the topic refuses is parked, and a record it cannot read is dead-lettered.

mod hints;
mod report;

use std::{sync::Arc, time::Duration};

pub(crate) use hints::send_hints;
pub use hints::{Hint, MAX_DELAY, WorkQueue};
use indexmap::IndexMap;
pub(crate) use report::Reporter;
pub use report::{OutcomeTopic, SpanExporter};
use tocsin_domain::time::{Clock, HOUR, Time};
use tocsin_store::{AnyItem, OutboxStore, Result, StreamImage};

use crate::{Resources, dead_letters::DeadLetters};

/// The stream keeps 24 hours. A relay that is this far behind assumes it has missed some of it.
const MAX_LAG: Duration = Duration::from_secs(20 * 3600);

/// The most entries in one call to the queue or the topic.
pub(crate) const BATCH: usize = 10;

/// Where the relay and the scheduler send things. No other part uses these.
#[derive(Clone)]
pub struct Outputs {
    pub queue: Arc<dyn WorkQueue>,
    pub topic: Arc<dyn OutcomeTopic>,
    /// `None` unless spans are exported.
    pub spans: Option<Arc<dyn SpanExporter>>,
}

pub struct Relay {
    queue: Arc<dyn WorkQueue>,
    reporter: Reporter,
    outbox: OutboxStore,
    dead_letters: DeadLetters,
    clock: Arc<dyn Clock>,
}

impl Relay {
    pub fn new(resources: &Resources, outputs: &Outputs) -> Self {
        Relay {
            queue: outputs.queue.clone(),
            reporter: Reporter::new(resources, outputs),
            outbox: resources.store.outbox.clone(),
            dead_letters: DeadLetters::new(resources),
            clock: resources.clock.clone(),
        }
    }

    /// Takes items as writes left them. On an error, the whole batch can safely come again.
    pub async fn relay(&self, images: &[StreamImage]) -> Result<()> {
        let mut report = self.reporter.new_report();
        let mut hints = IndexMap::new();
        let mut heartbeat = None;
        for image in images.iter().filter(|image| image.is_for_relay()) {
            match image.decode() {
                Ok(AnyItem::Heartbeat(seen)) => heartbeat = Some(seen.at),
                Ok(item) => {
                    report.add(item.history().iter().skip(image.earlier_entries()));
                    // A later write to the same item makes this hint stale.
                    hints.insert(image.key(), Hint::for_item(image.key(), &item, self.clock.now()));
                }
                Err(error) => self.dead_letters.add_unreadable(image.key(), &error).await?,
            }
        }
        let hints: Vec<_> = hints.into_values().flatten().collect();
        tokio::join!(self.reporter.deliver(report), send_hints(&*self.queue, &hints)).0?;
        match heartbeat {
            Some(heartbeat) => self.note_heartbeat(heartbeat).await,
            None => Ok(()),
        }
    }

    async fn note_heartbeat(&self, heartbeat: Time) -> Result<()> {
        let seen = self.outbox.last_relayed().await?;
        if self.clock.now().since(seen) > MAX_LAG {
            // Other shards of the stream may have been behind the one that carries the heartbeat.
            self.outbox.ask_for_rebuild(seen - HOUR).await?;
        }
        self.outbox.note_relayed(heartbeat.max(seen)).await
    }
}
