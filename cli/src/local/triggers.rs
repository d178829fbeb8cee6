//! Calls the handlers as Lambda's triggers would, and moves the clock.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::Result;
use tocsin_core::{relay::MAX_DELAY, send::RESERVE};
use tocsin_domain::time::{Clock, MINUTE, SECOND, Time};
use tocsin_lambda::SystemClock;
use tocsin_store::DueList;
use tokio::{sync::Semaphore, time::timeout};

use super::{
    Deployment, Stack,
    queue::{Entry, LocalQueue},
};

/// Shorter than on Lambda, so that a lease lost to `kill -9` runs out sooner.
const TIME_LIMIT: Duration = RESERVE.saturating_add(Duration::from_secs(5));
const TICK: Duration = Duration::from_secs(5);
const BATCH: usize = 10;
const BATCHES_AT_ONCE: usize = 20;
const MAX_RECEIVES: u32 = 5;

#[derive(Clone, Copy)]
enum Source {
    Intake,
    Work,
}

impl Stack {
    /// The loops end when the stack is dropped.
    pub(super) fn start_triggers(self: &Arc<Self>) {
        let mut triggers = self.triggers.lock().expect("not poisoned");
        triggers.spawn(poll(Arc::downgrade(self), Source::Intake));
        triggers.spawn(poll(Arc::downgrade(self), Source::Work));

        let (stack, table) = (Arc::downgrade(self), self.parts.table.clone());
        triggers.spawn(async move {
            loop {
                table.written().await;
                let Some(stack) = stack.upgrade() else { return };
                stack.relay().await;
            }
        });

        let stack = Arc::downgrade(self);
        triggers.spawn(async move {
            for ticks in 0_u64.. {
                tokio::time::sleep(TICK).await;
                let Some(stack) = stack.upgrade() else { return };
                let _clock_is_steady = stack.advancing.lock().await;
                report(stack.tick().await);
                // dynoxide judges expiry by the system's clock, which must not be ahead of ours.
                if ticks % 720 == 0 && stack.now() + MINUTE > SystemClock.now() {
                    report(stack.parts.table.database.sweep_ttl().map(drop).map_err(Into::into));
                }
            }
        });
    }

    pub fn now(&self) -> Time {
        self.parts.clock.now()
    }

    pub(super) async fn tick(&self) -> Result<()> {
        self.deployment().scheduler.tick(self.now() + RESERVE + MINUTE).await?;
        self.relay().await;
        Ok(())
    }

    /// Relays what has been written so far.
    async fn relay(&self) {
        let _relaying = self.relaying.lock().await;
        let deployment = self.deployment();
        for images in self.parts.table.take_stream().chunks(1000) {
            while let Err(error) = deployment.relay.relay(images).await {
                report(Err(error.into()));
                tokio::time::sleep(SECOND).await;
            }
        }
    }

    /// Brings the counters up to date, as the next run of the scheduler would.
    pub(super) async fn count(&self) -> Result<()> {
        self.relay().await;
        let _alone = self.advancing.lock().await;
        self.deployment().store.counters.fold(self.now() + MINUTE).await?;
        Ok(())
    }

    /// Waits until nothing is due or under way.
    pub async fn settle(&self) {
        let queues = [Source::Intake, Source::Work].map(|source| self.queue(source));
        let is_idle = || queues.iter().all(|queue| queue.is_idle());
        loop {
            // Made first, so that it hears of a batch that ends during the checks.
            let batch_done = self.batch_done.notified();
            let was_idle = is_idle();
            self.relay().await;
            if was_idle && is_idle() {
                return;
            }
            queues.iter().for_each(|queue| queue.changed.notify_one());
            let _ = timeout(Duration::from_millis(20), batch_done).await;
        }
    }

    /// Finishes accepted work, then steps through each due time on the way.
    pub async fn advance(&self, by: Duration) -> Result<Time> {
        let _alone = self.advancing.lock().await;
        self.settle().await;
        let (clock, target) = (&self.parts.clock, self.now() + by);
        loop {
            let mut window = target.min(self.now() + MAX_DELAY);
            for list in [DueList::Work, DueList::Expiring] {
                self.deployment()
                    .scheduler
                    .sweep(list, window.since(self.now()), Duration::ZERO, window + MINUTE)
                    .await?;
            }
            self.settle().await;
            // What is still overdue is under a dead worker's lease, which only a sweep will notice.
            if self.next_due().await?.is_some_and(|due| due <= self.now()) {
                window = window.min(self.now() + TICK);
            }
            while let Some(due) = self.next_hint().filter(|due| *due <= window) {
                clock.advance_to(due);
                self.settle().await;
            }
            if window == target {
                break;
            }
            let next = [self.next_due().await?, self.next_hint()].into_iter().flatten();
            clock.advance_to(next.fold(target, Time::min).max(window));
        }
        clock.advance_to(target);
        clock.keep()?;
        self.tick().await?;
        self.settle().await;
        // The first run's heartbeat can ask for a rebuild, and what it set off has yet to be counted.
        self.tick().await?;
        Ok(self.now())
    }

    async fn next_due(&self) -> Result<Option<Time>> {
        Ok(self.deployment().store.due.earliest(&[DueList::Work, DueList::Expiring]).await?)
    }

    fn next_hint(&self) -> Option<Time> {
        [Source::Intake, Source::Work]
            .into_iter()
            .filter_map(|source| self.queue(source).next_due())
            .min()
    }

    fn queue(&self, source: Source) -> &LocalQueue {
        match source {
            Source::Intake => &self.parts.intake.queue,
            Source::Work => &self.parts.work,
        }
    }

    async fn invoke(&self, source: Source, batch: Vec<Entry>) {
        let Deployment { consumer, retrier, .. } = &*self.deployment();
        let deadline = self.now() + TIME_LIMIT;
        let records = |is_dead: bool| -> Vec<_> {
            let entries = batch.iter().filter(|entry| (entry.receives >= MAX_RECEIVES) == is_dead);
            entries.map(|entry| entry.record.clone()).collect()
        };
        let (live, dead) = (records(false), records(true));
        let failed = match source {
            Source::Intake => [
                consumer.consume(&live, deadline).await,
                retrier.drain_intake(&dead, deadline).await,
            ],
            Source::Work => [
                retrier.follow_hints(&live, deadline).await,
                retrier.drain_hints(&dead, deadline).await,
            ],
        };
        for mut entry in batch {
            if failed.iter().flatten().any(|id| *id == entry.record.id) {
                entry.receives += 1;
                self.queue(source).push(entry, self.now() + TICK);
            } else if let Source::Intake = source {
                self.parts.intake.delete(&entry.record);
            }
        }
        self.queue(source).finished();
        self.batch_done.notify_waiters();
    }
}

async fn poll(stack: Weak<Stack>, source: Source) {
    let slots = Arc::new(Semaphore::new(BATCHES_AT_ONCE));
    while let Ok(slot) = slots.clone().acquire_owned().await
        && let Some(stack) = stack.upgrade()
    {
        let queue = stack.queue(source);
        let batch = queue.take(BATCH);
        if batch.is_empty() {
            let until_due = queue.next_due().map_or(SECOND, |due| due.since(stack.now()));
            let _ = timeout(until_due.min(SECOND), queue.changed.notified()).await;
        } else {
            tokio::spawn(async move {
                stack.invoke(source, batch).await;
                drop(slot);
            });
        }
    }
}

fn report(result: Result<()>) {
    if let Err(error) = result {
        tracing::error!("{error:#}");
    }
}
