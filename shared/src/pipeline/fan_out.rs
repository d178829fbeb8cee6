//! Records an event's messages in steps. Each message is created only if it does not exist, so a
//! step can be repeated by anyone.

use futures_util::{StreamExt, stream};

use super::{Pipeline, Shift, attempt::Caller};
use crate::{
    dead_letter::Reason,
    event::{Event, FanOut, Phase, Record},
    message::{Intent, Message},
    store::{Item, Race, Result, Stored},
};

const STEP: usize = 100;

/// An event with up to this many messages gets its first attempts at once. Those of a larger one go
/// through the work queue, where other tenants get their share.
const ATTEMPT_AT_ONCE: usize = 25;

/// A fan-out that loses this many leases without getting anywhere is set aside.
const MAX_STALLS: u32 = 10;

fn progress(record: &mut Record) -> &mut FanOut {
    match record.ledger.as_mut().map(|ledger| &mut ledger.phase) {
        Some(Phase::FanningOut(fan_out)) => fan_out,
        _ => unreachable!("only a ledger that is fanning out gets here"),
    }
}

impl Pipeline {
    pub(super) async fn record_first_step(&self, intents: &[Intent], event: &Event) -> Result<()> {
        self.record_all(&intents[..intents.len().min(STEP)], event, None).await
    }

    async fn record_all(
        &self,
        intents: &[Intent],
        event: &Event,
        shift: Option<&Shift<'_>>,
    ) -> Result<()> {
        let each: Vec<_> = intents.iter().map(|intent| self.record(intent, event, shift)).collect();
        // One failure must not cancel another message's attempt halfway.
        let results: Vec<_> = stream::iter(each).buffer_unordered(ATTEMPT_AT_ONCE).collect().await;
        results.into_iter().collect()
    }

    async fn record(
        &self,
        intent: &Intent,
        event: &Event,
        shift: Option<&Shift<'_>>,
    ) -> Result<()> {
        let message = Some(Message::new(intent.clone(), self.now()));
        let mut record = Stored::new(Record { event: event.head.clone(), ledger: None, message });
        if let (Some(shift), None) = (shift, &intent.order) {
            return shift.attempt(&mut record, event, Caller::Worker).await.map(drop);
        }
        match self.table.save(&mut record).await? {
            Race::Won => self.queue_up(&mut record, event, shift).await,
            Race::Lost(_) => Ok(()),
        }
    }
}

impl Shift<'_> {
    /// Carries on a fan-out whose lease this shift holds.
    pub(super) async fn fan_out(
        &self,
        mut record: Stored<Record>,
        intents: &[Intent],
        event: &Event,
    ) -> Result<()> {
        let attempts = (intents.len() <= ATTEMPT_AT_ONCE).then_some(self);
        loop {
            let fan_out = progress(&mut record);
            let end = intents.len().min(fan_out.done + STEP);
            self.pipeline.record_all(&intents[fan_out.done..end], event, attempts).await?;
            (fan_out.done, fan_out.stalls) = (end, 0);

            let carry_on = end < intents.len() && self.has_time();
            if !carry_on {
                (fan_out.leased, fan_out.due) = (false, self.now());
            }
            if let Some(ledger) = record.ledger.as_mut().filter(|_| end == intents.len()) {
                ledger.phase =
                    Phase::Review(self.now() + self.pipeline.catalog.settings.retention());
            }
            if !self.table.save(&mut record).await?.won() || !carry_on {
                return Ok(());
            }
        }
    }

    /// Takes the lease on a fan-out that is due, and carries it on.
    pub(super) async fn resume_fan_out(&self, mut record: Stored<Record>) -> Result<()> {
        let key = record.key();
        let fan_out = progress(&mut record);
        if fan_out.stalls >= MAX_STALLS {
            let why = Reason::Exhausted.because("its fan-out keeps being interrupted");
            return self.pipeline.set_aside(&key, why).await;
        }
        fan_out.stalls += u32::from(fan_out.leased);
        (fan_out.leased, fan_out.due) = (true, self.lease());
        let plan = fan_out.plan.clone();
        if !self.table.save(&mut record).await?.won() {
            return Ok(());
        }
        let intents: Vec<Intent> =
            self.table.blob(&key, &plan, |json| serde_json::from_str(json)).await?;
        let event = self.pipeline.event_of(&record).await?;
        self.fan_out(record, &intents, &event).await
    }
}
