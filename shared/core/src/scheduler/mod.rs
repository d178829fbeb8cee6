//! What runs once a minute: everything that picks up after a lost hint, an outage or a crash.

mod catalog;
mod rebuild;

use std::{sync::Arc, time::Duration};

pub use catalog::CatalogCopier;
use rebuild::Rebuilder;
use tocsin_domain::{
    counts::Counts,
    time::{Clock, MINUTE, Time},
};
use tocsin_store::{CounterStore, DueEntry, DueList, DueStore, OutboxStore, Result};

use crate::{
    Resources,
    operations::{Health, HealthMonitor},
    relay::{Hint, Outputs, Reporter, WorkQueue, send_hints},
    send::RESERVE,
};

/// The most hints that one sweep sends. What is left is still due at the next.
const MAX_HINTS: usize = 50_000;

/// The relay may have hinted too. Two workers at the same instant would both ask for a send.
const HEAD_START: Duration = Duration::from_secs(3);

pub struct Scheduler {
    queue: Arc<dyn WorkQueue>,
    reporter: Reporter,
    rebuilder: Rebuilder,
    copier: CatalogCopier,
    health: HealthMonitor,
    due: DueStore,
    outbox: OutboxStore,
    counters: CounterStore,
    clock: Arc<dyn Clock>,
}

impl Scheduler {
    pub fn new(resources: &Resources, outputs: &Outputs) -> Self {
        Scheduler {
            queue: outputs.queue.clone(),
            reporter: Reporter::new(resources, outputs),
            rebuilder: Rebuilder::new(resources),
            copier: CatalogCopier::new(resources),
            health: HealthMonitor::new(resources),
            due: resources.store.due.clone(),
            outbox: resources.store.outbox.clone(),
            counters: resources.store.counters.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// One run. Each part is tried even if another fails. Also returns what was newly counted.
    pub async fn tick(&self, deadline: Time) -> Result<(Health, Counts)> {
        let until = deadline - RESERVE;
        let (a, b, c, d, e, f, counted) = tokio::join!(
            self.outbox.write_heartbeat(),
            self.copier.copy(),
            self.sweep(DueList::Work, MINUTE, HEAD_START, until),
            self.sweep_expiring(until),
            self.publish_parked(until),
            self.rebuilder.run(&self.reporter, until),
            self.counters.fold(until),
        );
        [a, b, c, d, e, f].into_iter().collect::<Result<()>>()?;
        Ok((self.health.check().await?, counted?))
    }

    /// Hints at everything in `list` that is due within `ahead`, for `after` it is due.
    pub async fn sweep(
        &self,
        list: DueList,
        ahead: Duration,
        after: Duration,
        until: Time,
    ) -> Result<()> {
        let mut due = self.due.entries(&[list], Some(self.clock.now() + ahead), 500);
        for _ in 0..MAX_HINTS / 500 {
            let hint = |entry: DueEntry| Hint {
                due: entry.due + after,
                // Most of these repeat a hint of the relay's, and should not crowd those out.
                group: format!("{}-sweep", entry.tenant_tag),
                key: entry.key,
            };
            let hints: Vec<_> = due.take(500).await?.into_iter().map(hint).collect();
            if send_hints(&*self.queue, &hints).await == 0 || self.clock.now() >= until {
                break;
            }
        }
        Ok(())
    }

    /// Every ten minutes: expiry is in no hurry, and an idle stack should read little.
    async fn sweep_expiring(&self, until: Time) -> Result<()> {
        if (self.clock.now().seconds() / 60) % 10 != 0 {
            return Ok(());
        }
        self.sweep(DueList::Expiring, Duration::ZERO, Duration::ZERO, until).await
    }

    async fn publish_parked(&self, until: Time) -> Result<()> {
        let mut parked = self.outbox.parked(200);
        while self.clock.now() < until {
            if !self.reporter.publish_parked(&parked.take(200).await?).await? {
                break;
            }
        }
        Ok(())
    }
}
