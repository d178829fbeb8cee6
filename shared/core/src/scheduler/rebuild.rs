//! Reports a stretch of the timeline that the stream may have lost, from the records themselves.

use std::sync::Arc;

use tocsin_domain::{
    page::PageRequest,
    time::{Clock, Time},
};
use tocsin_store::{OutboxStore, Result, TimelineStore};

use crate::{Resources, dead_letters::DeadLetters, relay::Reporter};

pub(super) struct Rebuilder {
    outbox: OutboxStore,
    timeline: TimelineStore,
    dead_letters: DeadLetters,
    clock: Arc<dyn Clock>,
}

impl Rebuilder {
    pub fn new(resources: &Resources) -> Self {
        Rebuilder {
            outbox: resources.store.outbox.clone(),
            timeline: resources.store.timeline.clone(),
            dead_letters: DeadLetters::new(resources),
            clock: resources.clock.clone(),
        }
    }

    /// Resumes where the last run stopped.
    pub async fn run(&self, reporter: &Reporter, until: Time) -> Result<()> {
        let Some(mut rebuild) = self.outbox.rebuild().await? else { return Ok(()) };
        while self.clock.now() < until {
            let request = PageRequest::new(rebuild.cursor.as_ref(), 500);
            let page = self.timeline.moments(rebuild.since, rebuild.until, request).await?;
            let mut report = reporter.new_report();
            for (at, key, item) in &page.items {
                match item {
                    Ok(item) => report.add(item.history().iter().filter(|entry| entry.at == *at)),
                    Err(error) => self.dead_letters.add_unreadable(key, error).await?,
                }
            }
            reporter.deliver(report).await?;
            let is_last = page.next.is_none();
            if !self.outbox.advance_rebuild_if_unchanged(&mut rebuild, page.next).await? || is_last
            {
                break;
            }
        }
        Ok(())
    }
}
