//! Works through an event's plan in steps. Each message is created only if it does not exist, and
//! every other task is as harmless to repeat, so anyone can take over.

use futures_util::{StreamExt, stream};

use super::{Pipeline, Shift, attempt::Caller};
use crate::{
    clock::SECOND,
    dead_letter::Reason,
    event::{Event, FanOut, Phase, Record},
    message::{Intent, Message, Moment},
    recipient::Audience,
    route::{Blueprint, Task},
    store::{Cancellation, Cursor, Item, Membership, Page, Race, Result, Row, Stored, Walk},
};

const STEP: usize = 100;

/// An event with up to this many tasks gets its first attempts at once. Those of a larger one, and of
/// a group, go through the work queue, where others get their share.
const ATTEMPT_AT_ONCE: usize = 25;

/// A fan-out that loses this many leases without getting anywhere is set aside.
const MAX_STALLS: u32 = 10;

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

impl Pipeline {
    /// What the next event may depend on, done before this one is acknowledged: its recipients, its
    /// cancellations and, unless a worker is about to, its places on rosters.
    pub(super) async fn head_start(
        &self,
        ledger: &Record,
        tasks: &[Task],
        event: &Event,
        is_worker: bool,
    ) -> Result<()> {
        for task in tasks.iter().filter(|task| task.intent().is_none()).take(STEP) {
            match task {
                Task::Cancel(roster, at) => {
                    self.record_cancellation(&cancellation(roster, at, ledger)).await?
                }
                Task::Remember(recipient) if !is_worker => self.remember(ledger, recipient).await?,
                _ => {}
            }
        }
        let intents = tasks.iter().filter_map(Task::intent).take(STEP);
        let listed: Vec<_> =
            intents.filter(|intent| !is_worker && intent.is_on_rosters()).cloned().collect();
        self.record_all(listed, event, None).await.map(drop)
    }

    async fn remember(
        &self,
        ledger: &Record,
        recipient: &crate::recipient::Recipient,
    ) -> Result<()> {
        let as_of = ledger.event.time.unwrap_or(ledger.created()).min(ledger.created());
        self.table
            .patch_recipient(&ledger.event.tenant, &recipient.as_patch(), Some(as_of))
            .await
            .map(drop)
    }

    /// Says how many of them are this task's own.
    async fn record_all(
        &self,
        mut intents: Vec<Intent>,
        event: &Event,
        shift: Option<&Shift<'_>>,
    ) -> Result<usize> {
        // A message goes after those it follows, so that it sees how they began.
        let depth =
            |intent: &Intent| intent.terms.follows.as_ref().map(|follows| follows.messages.len());
        intents.sort_by_key(depth);
        let mut own = 0;
        for round in intents.chunk_by(|one, other| depth(one) == depth(other)) {
            let each: Vec<_> =
                round.iter().map(|intent| self.record(intent.clone(), event, shift)).collect();
            // One failure must not cancel another message's attempt halfway.
            let results: Vec<_> =
                stream::iter(each).buffer_unordered(ATTEMPT_AT_ONCE).collect().await;
            own +=
                results.into_iter().map(|is_own| is_own.map(usize::from)).sum::<Result<usize>>()?;
        }
        Ok(own)
    }

    async fn record(
        &self,
        intent: Intent,
        event: &Event,
        shift: Option<&Shift<'_>>,
    ) -> Result<bool> {
        let (is_on_rosters, group) = (intent.is_on_rosters(), intent.terms.group.clone());
        let message = Some(Message::new(intent, self.now()));
        let mut record = Stored::new(Record { event: event.head.clone(), ledger: None, message });
        let race = match shift.filter(|_| !is_on_rosters) {
            Some(shift) => shift.attempt(&mut record, event, Caller::Worker).await?,
            None => self.table.save(&mut record).await?,
        };
        match race {
            Race::Won if is_on_rosters => {
                self.queue_up(&mut record, event, shift).await.map(|()| true)
            }
            Race::Won => Ok(true),
            Race::Lost(Some(existing)) => {
                // Whoever made it may have died before entering it.
                if existing.message().ended_at().is_none() {
                    self.join_rosters(&existing).await?;
                }
                Ok(existing.message().intent.terms.group == group)
            }
            Race::Lost(None) => Err(crate::store::StoreError::Busy("record a message")),
        }
    }

    async fn reach_group(
        &self,
        group: &str,
        blueprint: &Blueprint,
        from: Option<&Cursor>,
        event: &Event,
    ) -> Result<(usize, Option<Cursor>)> {
        let member = |_: &_, row: &Row| {
            Ok([Audience::Stored(row.decode::<Membership>()?.into_value().recipient)])
        };
        let walk = Walk::forwards([Membership::feed(&event.head.tenant, group)]);
        let Page { items, next } = self.table.page(walk, from, STEP * 5, member).await?;
        let identity = event.head.identity();
        let intents = items
            .iter()
            .filter(|to| !blueprint.leaves_out(to))
            .flat_map(|to| blueprint.intents(&identity, to));
        let mut intents: Vec<_> = intents.collect();
        intents.iter_mut().for_each(|intent| intent.terms.group = Some(group.to_owned()));
        Ok((self.record_all(intents, event, None).await?, next))
    }
}

/// How a step left things.
enum Stepped {
    /// It is cheaper to repeat than to save.
    Lightly,
    Heavily,
    /// It must be done again shortly.
    Blocked,
}

impl Shift<'_> {
    /// Carries on a fan-out whose lease this shift holds.
    pub(super) async fn fan_out(
        &self,
        mut record: Stored<Record>,
        tasks: &[Task],
        event: &Event,
    ) -> Result<()> {
        let has_large_parts = tasks.len() > ATTEMPT_AT_ONCE;
        loop {
            let stepped = self.step(&mut record, tasks, event, has_large_parts).await?;
            let fan_out = progress(&mut record);
            let is_done = fan_out.done >= tasks.len();
            let is_blocked = matches!(stepped, Stepped::Blocked);
            let carry_on = !is_done && !is_blocked && self.has_time();
            if carry_on && matches!(stepped, Stepped::Lightly) {
                continue;
            }
            fan_out.stalls = 0;
            if !carry_on {
                (fan_out.leased, fan_out.due) =
                    (false, self.now() + SECOND * if is_blocked { 15 } else { 0 });
            }
            if let Some(ledger) = record.ledger.as_mut().filter(|_| is_done) {
                ledger.phase =
                    Phase::Review(self.now() + self.pipeline.catalog.settings.retention());
            }
            if !self.table.save(&mut record).await?.won() || !carry_on {
                return Ok(());
            }
        }
    }

    async fn step(
        &self,
        record: &mut Stored<Record>,
        tasks: &[Task],
        event: &Event,
        is_large: bool,
    ) -> Result<Stepped> {
        let FanOut { done, cursor, .. } = progress(record).clone();
        let (mut taken, mut next, mut stepped) = (1, None, Stepped::Lightly);
        match tasks.get(done) {
            None => {}
            Some(Task::Remember(recipient)) => self.pipeline.remember(record, recipient).await?,
            Some(Task::Message(_)) => {
                let intents: Vec<_> =
                    tasks[done..].iter().map_while(Task::intent).take(STEP).cloned().collect();
                taken = intents.len();
                self.pipeline.record_all(intents, event, (!is_large).then_some(self)).await?;
                progress(record).recorded += taken;
                stepped = if is_large { Stepped::Heavily } else { stepped };
            }
            Some(Task::Group(group, blueprint)) => {
                let made;
                (made, next) =
                    self.pipeline.reach_group(group, blueprint, cursor.as_ref(), event).await?;
                let ledger = record.ledger.as_mut().expect("it is fanning out");
                ledger.group_messages += made;
                stepped = Stepped::Heavily;
            }
            Some(Task::Cancel(roster, at)) => {
                let cancellation = cancellation(roster, at, record);
                self.pipeline.record_cancellation(&cancellation).await?;
                let sweep = self.pipeline.sweep_roster(&cancellation, cursor.as_ref()).await?;
                if sweep.under_way > 0 {
                    return Ok(Stepped::Blocked);
                }
                (next, stepped) = (sweep.next, Stepped::Heavily);
            }
        }
        let fan_out = progress(record);
        fan_out.done += if next.is_none() { taken } else { 0 };
        fan_out.cursor = next;
        Ok(stepped)
    }

    /// Takes the lease on a fan-out that is due, and carries it on.
    pub(super) async fn resume_fan_out(&self, mut record: Stored<Record>) -> Result<()> {
        let key = record.key();
        let fan_out = progress(&mut record);
        if fan_out.stalls >= MAX_STALLS {
            return self
                .pipeline
                .set_aside(&key, Reason::Exhausted.because("its fan-out keeps being interrupted"))
                .await;
        }
        fan_out.stalls += u32::from(fan_out.leased);
        (fan_out.leased, fan_out.due) = (true, self.lease());
        let plan = fan_out.plan.clone();
        if !self.table.save(&mut record).await?.won() {
            return Ok(());
        }
        let tasks: Vec<Task> =
            self.table.blob(&key, &plan, |json| serde_json::from_str(json)).await?;
        let event = self.pipeline.event_of(&record).await?;
        self.fan_out(record, &tasks, &event).await
    }
}
