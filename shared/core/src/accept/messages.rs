//! Records an event's messages. Each is created only if it does not exist, so this can be repeated.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tocsin_domain::{
    event::Event,
    message::{Message, MessageSpec},
    record::Record,
    time::Clock,
};
use tocsin_store::{Race, RecordStore, Result, StoreError, Stored};

use super::FirstAttempts;
use crate::{
    Resources,
    rosters::{Cancellations, Rosters},
    send::Trigger,
};

/// How many messages are recorded at once.
pub(super) const AT_ONCE: usize = 25;

pub(super) struct MessageRecorder {
    records: RecordStore,
    rosters: Rosters,
    cancellations: Cancellations,
    clock: Arc<dyn Clock>,
}

impl MessageRecorder {
    pub fn new(resources: &Resources) -> Self {
        MessageRecorder {
            records: resources.store.records.clone(),
            rosters: Rosters::new(resources),
            cancellations: Cancellations::new(resources),
            clock: resources.clock.clone(),
        }
    }

    /// Says how many of them are this task's own.
    pub async fn record_all(
        &self,
        mut specs: Vec<MessageSpec>,
        event: &Event,
        first: FirstAttempts<'_>,
    ) -> Result<usize> {
        // A message goes after those it follows, so that it sees how they began.
        let depth = |spec: &MessageSpec| {
            spec.options.follows.as_ref().map(|follows| follows.messages.len())
        };
        specs.sort_by_key(depth);
        let mut own = 0;
        for round in specs.chunk_by(|one, other| depth(one) == depth(other)) {
            let each: Vec<_> =
                round.iter().map(|spec| self.record(spec.clone(), event, first)).collect();
            // One failure must not cancel another message's attempt halfway.
            let results: Vec<_> = stream::iter(each).buffer_unordered(AT_ONCE).collect().await;
            own +=
                results.into_iter().map(|is_own| is_own.map(usize::from)).sum::<Result<usize>>()?;
        }
        Ok(own)
    }

    async fn record(
        &self,
        spec: MessageSpec,
        event: &Event,
        first: FirstAttempts<'_>,
    ) -> Result<bool> {
        let group = spec.options.group.clone();
        let message = Some(Message::new(spec, self.clock.now()));
        let mut record = Stored::new(Record { event: event.meta.clone(), ledger: None, message });
        match self.create(&mut record, event, first, Trigger::Worker).await? {
            Race::Won => Ok(true),
            Race::Lost(Some(existing)) => {
                // Whoever made it may have died before entering it.
                if existing.message().is_unfinished() {
                    self.rosters.join(&existing).await?;
                }
                Ok(existing.message().spec.options.group == group)
            }
            Race::Lost(None) => Err(StoreError::Busy("record a message")),
        }
    }

    /// Writes a new record. The same write starts the first attempt, unless others must be able to
    /// find the message before that.
    pub async fn create(
        &self,
        record: &mut Stored<Record>,
        event: &Event,
        first: FirstAttempts<'_>,
        trigger: Trigger,
    ) -> Result<Race<Record>> {
        let is_on_rosters = record.message.as_ref().map(|message| message.spec.is_on_rosters());
        if let (FirstAttempts::Now(invocation), Some(false)) = (first, is_on_rosters) {
            return invocation.attempt(record, event, trigger).await;
        }
        let race = self.records.save_if_unchanged(record).await?;
        if race.won() && is_on_rosters == Some(true) {
            self.join_rosters(record, event, first).await?;
        }
        Ok(race)
    }

    async fn join_rosters(
        &self,
        record: &mut Stored<Record>,
        event: &Event,
        first: FirstAttempts<'_>,
    ) -> Result<()> {
        self.rosters.join(record).await?;
        match first.invocation().filter(|_| record.message().is_due(self.clock.now())) {
            Some(invocation) => invocation.attempt(record, event, Trigger::Worker).await.map(drop),
            // Its cancellation may have come first.
            None if self.cancellations.of(record).await?.is_some() => {
                self.cancellations.cancel(record, "an earlier cancellation").await.map(drop)
            }
            None => Ok(()),
        }
    }
}
