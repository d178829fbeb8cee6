//! One invocation of a function that sends, and the time that it has.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use tocsin_domain::{
    event::{Event, EventMeta},
    message::MessageSpec,
    record::Record,
    text::with_causes,
    time::{SECOND, Time},
};
use tocsin_store::{Race, Result, Stored};
use tokio::sync::Semaphore;

use super::{Dispatcher, Trigger};

/// No work is started this close to the deadline: a claim, a send and its result must still fit.
pub const RESERVE: Duration = Duration::from_secs(20);

/// How far a lease outlasts the function that holds it. Covers the difference between clocks.
pub(crate) const LEASE_MARGIN: Duration = Duration::from_secs(10);

/// The most messages that one invocation works on at once.
pub(crate) const CONCURRENCY: usize = 100;

pub(crate) struct Invocation<'a> {
    dispatcher: &'a Dispatcher,
    /// When the function will be stopped.
    pub deadline: Time,
    slots: Semaphore,
}

impl<'a> Invocation<'a> {
    pub fn new(dispatcher: &'a Dispatcher, deadline: Time) -> Self {
        Invocation { dispatcher, deadline, slots: Semaphore::new(CONCURRENCY) }
    }

    pub fn has_time(&self) -> bool {
        self.dispatcher.clock.now() + RESERVE <= self.deadline
    }

    pub fn lease(&self) -> Time {
        self.deadline + LEASE_MARGIN
    }

    pub async fn warm(&self, event: &EventMeta, spec: &MessageSpec) {
        self.dispatcher.warmer.warm(event, spec).await;
    }

    /// Attempts the pending message in `record` when a slot is free, if there is still time.
    pub async fn attempt(
        &self,
        record: &mut Stored<Record>,
        event: &Event,
        trigger: Trigger,
    ) -> Result<Race<Record>> {
        let _slot = self.slots.acquire().await;
        if !self.has_time() {
            // Saving a pending message is what calls another worker to it.
            return self.dispatcher.records.save_if_unchanged(record).await;
        }
        self.dispatcher.attempt(record, event, trigger, self.deadline).await
    }

    /// Does one queue record's work, and says whether the record may be acknowledged. An error, a
    /// panic or a stall fails only this record.
    pub async fn guard(&self, record: &str, work: impl Future<Output = Result<()>>) -> bool {
        if !self.has_time() {
            return false;
        }
        let limit = (self.deadline - SECOND).since(self.dispatcher.clock.now());
        let error = match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(Ok(()))) => return true,
            Ok(Ok(Err(error))) => with_causes(&error),
            Ok(Err(_)) => "it panicked".to_owned(),
            Err(_) => "it ran out of time".to_owned(),
        };
        tracing::error!(record, error, "record failed");
        false
    }
}
