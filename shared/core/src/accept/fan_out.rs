//! Works through an event's plan in steps. Every task is harmless to repeat, so anyone can take over.

use std::sync::Arc;

use tocsin_catalog::Catalog;
use tocsin_domain::{
    dead_letter::DeadLetterReason,
    event::Event,
    message::Moment,
    page::{Cursor, PageRequest},
    plan::{RulePlan, Task},
    recipient::Recipient,
    record::{FanOut, Phase, Record},
    time::{Clock, SECOND},
};
use tocsin_store::{
    Cancellation, GroupStore, RecipientStore, RecordStore, Result, Stored, record_key,
};

use super::{
    FirstAttempts,
    messages::{AT_ONCE, MessageRecorder},
};
use crate::{
    Resources, dead_letters::DeadLetters, resources::Payloads, rosters::Cancellations,
    send::Invocation,
};

const STEP: usize = 100;

/// An event with up to this many tasks gets its first attempts at once. Those of a larger one, and of
/// a group, go through the work queue, where others get their share.
const MAX_SMALL: usize = AT_ONCE;

/// A fan-out that loses this many leases without getting anywhere is quarantined.
const MAX_STALLS: u32 = 10;

/// How a step left things.
enum Stepped {
    /// It is cheaper to repeat than to save.
    Lightly,
    Heavily,
    /// It must be done again shortly.
    Deferred,
}

fn progress(record: &mut Record) -> &mut FanOut {
    match record.ledger.as_mut().map(|ledger| &mut ledger.phase) {
        Some(Phase::FanningOut(fan_out)) => fan_out,
        _ => unreachable!("only a ledger that is fanning out gets here"),
    }
}

fn cancellation(roster: &str, at: &Moment, ledger: &Record) -> Cancellation {
    Cancellation {
        roster: roster.to_owned(),
        at: at.clone(),
        by: format!("event `{}`", ledger.event.id),
    }
}

pub(crate) struct FanOuts {
    records: RecordStore,
    recipients: RecipientStore,
    groups: GroupStore,
    recorder: MessageRecorder,
    cancellations: Cancellations,
    dead_letters: DeadLetters,
    payloads: Arc<Payloads>,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl FanOuts {
    pub fn new(resources: &Resources) -> Self {
        FanOuts {
            records: resources.store.records.clone(),
            recipients: resources.store.recipients.clone(),
            groups: resources.store.groups.clone(),
            recorder: MessageRecorder::new(resources),
            cancellations: Cancellations::new(resources),
            dead_letters: DeadLetters::new(resources),
            payloads: resources.payloads.clone(),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Before a new event is acknowledged, does what the next event may depend on: its cancellations,
    /// its recipients and its places on rosters. An invocation then carries on with the rest.
    pub(super) async fn start(
        &self,
        ledger: Stored<Record>,
        tasks: &[Task],
        event: &Event,
        first: FirstAttempts<'_>,
    ) -> Result<()> {
        for task in tasks.iter().filter(|task| task.spec().is_none()).take(STEP) {
            match (task, first) {
                (Task::Cancel(roster, at), _) => {
                    self.cancellations.record(&cancellation(roster, at, &ledger)).await?
                }
                (Task::Remember(recipient), FirstAttempts::Later) => {
                    self.remember(&ledger, recipient).await?
                }
                _ => {}
            }
        }
        match first {
            FirstAttempts::Now(invocation) => self.carry_on(ledger, tasks, event, invocation).await,
            FirstAttempts::Later => {
                let specs = tasks.iter().filter_map(Task::spec).take(STEP);
                let listed = specs.filter(|spec| spec.is_on_rosters()).cloned().collect();
                self.recorder.record_all(listed, event, first).await.map(drop)
            }
        }
    }

    /// Takes the lease on a fan-out that is due, and carries it on.
    pub async fn resume(
        &self,
        mut record: Stored<Record>,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        let fan_out = progress(&mut record);
        if fan_out.stalls >= MAX_STALLS {
            let why = DeadLetterReason::Exhausted.because("its fan-out keeps being interrupted");
            return self.dead_letters.quarantine(&record_key(&record), why).await;
        }
        fan_out.stalls += u32::from(fan_out.leased);
        fan_out.leased = true;
        fan_out.due = invocation.lease();
        let plan = fan_out.plan.clone();
        if !self.records.save_if_unchanged(&mut record).await?.won() {
            return Ok(());
        }
        let tasks = self.records.plan(&record.event, &plan).await?;
        let event = self.payloads.upcast(&record).await?;
        self.carry_on(record, &tasks, &event, invocation).await
    }

    /// `invocation` holds the lease.
    async fn carry_on(
        &self,
        mut record: Stored<Record>,
        tasks: &[Task],
        event: &Event,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        let first = match tasks.len() {
            0..=MAX_SMALL => FirstAttempts::Now(invocation),
            _ => FirstAttempts::Later,
        };
        loop {
            let stepped = self.step(&mut record, tasks, event, first).await?;
            let fan_out = progress(&mut record);
            let is_done = fan_out.done >= tasks.len();
            let is_deferred = matches!(stepped, Stepped::Deferred);
            let goes_on = !is_done && !is_deferred && invocation.has_time();
            if goes_on && matches!(stepped, Stepped::Lightly) {
                continue;
            }
            fan_out.stalls = 0;
            if !goes_on {
                fan_out.leased = false;
                fan_out.due = self.clock.now() + SECOND * if is_deferred { 15 } else { 0 };
            }
            if let Some(ledger) = record.ledger.as_mut().filter(|_| is_done) {
                ledger.phase =
                    Phase::Expiring(self.clock.now() + self.catalog.settings.retention());
            }
            if !self.records.save_if_unchanged(&mut record).await?.won() || !goes_on {
                return Ok(());
            }
        }
    }

    async fn step(
        &self,
        record: &mut Stored<Record>,
        tasks: &[Task],
        event: &Event,
        first: FirstAttempts<'_>,
    ) -> Result<Stepped> {
        let FanOut { done, cursor, .. } = progress(record).clone();
        let (mut taken, mut next, mut stepped) = (1, None, Stepped::Lightly);
        match tasks.get(done) {
            None => {}
            Some(Task::Remember(recipient)) => self.remember(record, recipient).await?,
            Some(Task::Message(_)) => {
                let specs: Vec<_> =
                    tasks[done..].iter().map_while(Task::spec).take(STEP).cloned().collect();
                taken = specs.len();
                self.recorder.record_all(specs, event, first).await?;
                progress(record).recorded += taken;
                if let FirstAttempts::Later = first {
                    stepped = Stepped::Heavily;
                }
            }
            Some(Task::Group(group, rule_plan)) => {
                let made;
                (made, next) = self.reach_group(group, rule_plan, cursor.as_ref(), event).await?;
                let ledger = record.ledger.as_mut().expect("it is fanning out");
                ledger.group_messages += made;
                stepped = Stepped::Heavily;
            }
            Some(Task::Cancel(roster, at)) => {
                let cancellation = cancellation(roster, at, record);
                self.cancellations.record(&cancellation).await?;
                let counts = self.cancellations.cancel_page(&cancellation, cursor.as_ref()).await?;
                if counts.under_way > 0 {
                    return Ok(Stepped::Deferred);
                }
                next = counts.next;
                stepped = Stepped::Heavily;
            }
        }
        let fan_out = progress(record);
        fan_out.done += if next.is_none() { taken } else { 0 };
        fan_out.cursor = next;
        Ok(stepped)
    }

    async fn remember(&self, ledger: &Record, recipient: &Recipient) -> Result<()> {
        let as_of = ledger.event.time.unwrap_or(ledger.created()).min(ledger.created());
        self.recipients
            .patch(&ledger.event.tenant, &recipient.as_patch(), Some(as_of))
            .await
            .map(drop)
    }

    /// Records the messages of one page of members. Says how many that made, and where to go on.
    async fn reach_group(
        &self,
        group: &str,
        rule_plan: &RulePlan,
        from: Option<&Cursor>,
        event: &Event,
    ) -> Result<(usize, Option<Cursor>)> {
        let page = self
            .groups
            .members(&event.meta.tenant, group, PageRequest::new(from, STEP * 5))
            .await?;
        let specs = rule_plan.specs_for_members(&event.meta.identity(), group, page.items);
        Ok((self.recorder.record_all(specs, event, FirstAttempts::Later).await?, page.next))
    }
}
