//! Digests. Each event has a message of its own, which waits on a roster for the length of the window.
//! The first to come due carries the digest: it absorbs the others, in transactions that end them as
//! they are added to it. So each event is in exactly one digest, whoever flushes, and however often.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use tocsin_domain::{
    message::{Carried, Message, Reason, Status},
    record::Record,
    time::{Clock, HOUR, SECOND, Time},
};
use tocsin_store::{Race, RecordStore, Result, RosterEntry, RosterStore, Stored, ledger_key};

use super::{Blocked, Candidate, Check};
use crate::{Resources, logging::tolerate, rosters::Rosters};

/// What is left over goes into the next digest.
const MAX_EVENTS: usize = 500;
const MAX_BYTES: usize = 4 << 20;

/// How many are absorbed by one transaction.
const STEP: usize = 50;

fn is_gathering(message: &Message) -> bool {
    message.status() == Status::Pending
        && message.carried.as_ref().is_none_or(|carried| !carried.sealed)
}

fn is_closed(message: &Message, now: Time) -> bool {
    message.spec.options.not_before.is_none_or(|closes| closes <= now)
}

fn size(message: &Message) -> usize {
    message.spec.options.digest.as_ref().map_or(0, |digest| digest.bytes)
}

pub(super) struct GatherDigest {
    store: RosterStore,
    records: RecordStore,
    rosters: Rosters,
    clock: Arc<dyn Clock>,
}

impl GatherDigest {
    pub fn new(resources: &Resources) -> Self {
        GatherDigest {
            store: resources.store.rosters.clone(),
            records: resources.store.records.clone(),
            rosters: Rosters::new(resources),
            clock: resources.clock.clone(),
        }
    }

    /// Adds the messages of `entries` to the digest that `record` carries, in one transaction. Seals
    /// the digest if it is full, or if they are the last.
    async fn absorb(
        &self,
        record: &mut Stored<Record>,
        ours: &RosterEntry,
        entries: &[RosterEntry],
    ) -> Result<(), Blocked> {
        let mut others =
            self.records.get_many(entries.iter().map(|it| it.record.clone()).collect()).await?;
        let carrier = record.message();
        let closes = carrier.spec.options.not_before.unwrap_or_default();
        let mut carried = carrier
            .carried
            .clone()
            .unwrap_or(Carried { bytes: size(carrier), ..Carried::default() });
        carried.sealed = entries.len() < STEP;
        let (mut writes, mut leaving, mut left_over) = (Vec::new(), Vec::new(), None);
        for entry in entries.iter().filter(|entry| entry.record != ours.record) {
            let other = others.remove(&entry.record);
            let Some(mut other) = other.filter(|it| it.message.as_ref().is_some_and(is_gathering))
            else {
                leaving.push(entry);
                continue;
            };
            let is_full = carried.events.len() + 1 == MAX_EVENTS
                || carried.bytes + size(other.message()) > MAX_BYTES;
            if is_full || other.message().created > closes {
                carried.sealed = true;
                left_over = Some(other);
                break;
            }
            if other.message().carried.is_none() {
                carried.events.push(ledger_key(&other.event));
                carried.bytes += size(other.message());
                let why = Reason::Digested.because(format!("into message {}", carrier.spec.id));
                other.message_mut().digested_into = Some(carrier.spec.id);
                other.message_mut().end(self.clock.now(), Status::Skipped, why);
                writes.push(self.records.saving(&other).await?);
                leaving.push(entry);
            }
        }

        leaving.extend(carried.sealed.then_some(ours));
        record.message_mut().carried = Some(carried);
        if let Race::Lost(current) = self.records.save_together_if_unchanged(record, writes).await?
        {
            return Err(Blocked::Lost(current));
        }
        try_join_all(leaving.iter().map(|entry| self.store.leave(entry))).await?;
        if let Some(mut next) = left_over.filter(|next| is_closed(next.message(), self.clock.now()))
        {
            tolerate("wake the next digest", self.rosters.wake(&mut next, Reason::Digest).await);
        }
        Ok(())
    }
}

#[async_trait]
impl Check for GatherDigest {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let message = candidate.message();
        let ours = RosterEntry::in_digest(candidate.record, candidate.now());
        let Some(ours) = ours.filter(|_| is_gathering(message)) else { return Ok(()) };
        let closes = message.spec.options.not_before.unwrap_or_default();
        let is_earlier = |entry: &RosterEntry| entry.is_before(&ours);
        if candidate.may_wait()
            && message.carried.is_none()
            && self.rosters.first_on(&ours.roster, is_earlier, is_gathering).await?.is_some()
        {
            let why = Reason::Digest.because("an earlier event's message carries the digest");
            let wait = (candidate.now().since(closes) / 2).clamp(SECOND * 10, HOUR);
            return Err(Blocked::Wait(why, candidate.now() + wait));
        }

        let mut roster = self.store.entries(&ours.roster, STEP);
        while is_gathering(candidate.message()) {
            self.absorb(candidate.record, &ours, &roster.take(STEP).await?).await?;
        }
        Ok(())
    }
}
