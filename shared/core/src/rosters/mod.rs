//! Links messages that depend on one another, and wakes one when another has ended.

mod cancellations;

use std::sync::Arc;

pub use cancellations::{CancelCounts, Cancellations};
use tocsin_domain::{
    id::MessageId,
    message::{Message, Reason, Retry, RetryRefused, Status},
    record::Record,
    scope::TenantScope,
    time::Clock,
};
use tocsin_store::{RecordStore, Result, RosterEntry, RosterStore, Stored};

use crate::{Resources, logging::tolerate};

pub(crate) struct Rosters {
    store: RosterStore,
    records: RecordStore,
    clock: Arc<dyn Clock>,
}

impl Rosters {
    pub fn new(resources: &Resources) -> Self {
        Rosters {
            store: resources.store.rosters.clone(),
            records: resources.store.records.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Enters a message on each roster that it belongs on.
    pub async fn join(&self, record: &Record) -> Result<()> {
        let entries = [RosterEntry::in_lane, RosterEntry::in_digest, RosterEntry::under_cancel_key];
        for entry in entries.map(|entry| entry(record, self.clock.now())).into_iter().flatten() {
            self.store.join(&entry).await?;
        }
        Ok(())
    }

    /// Lets what was waiting for a message go. If this fails, those find out by themselves later.
    pub async fn after_ending(&self, record: &Record) {
        if record.message().ended_at().is_none() {
            return;
        }
        if let Some(entry) = RosterEntry::in_lane(record, self.clock.now()) {
            tolerate("wake the next in a lane", self.leave_lane(&entry).await);
        }
        if let Some(entry) = RosterEntry::in_digest(record, self.clock.now()) {
            tolerate("wake the next digest", self.leave_digest(&entry).await);
        }
        for fallback in &record.message().spec.options.wakes {
            tolerate("wake a fallback", self.wake_fallback(*fallback).await);
        }
    }

    async fn leave_lane(&self, entry: &RosterEntry) -> Result<()> {
        self.store.leave(entry).await?;
        match self.first_on(&entry.roster, |_| true, Message::is_unfinished).await? {
            Some(mut next) => self.wake(&mut next, Reason::Ordering).await,
            None => Ok(()),
        }
    }

    async fn leave_digest(&self, entry: &RosterEntry) -> Result<()> {
        self.store.leave(entry).await?;
        let next = self.first_on(&entry.roster, |_| true, Message::is_gathering).await?;
        match next.filter(|next| next.message().window().closes <= self.clock.now()) {
            Some(mut next) => self.wake(&mut next, Reason::Digest).await,
            None => Ok(()),
        }
    }

    /// Makes a message due again at the request of the key `by`, without saving it. Dry runs and
    /// repairs both come through here.
    pub async fn reopen(
        &self,
        record: &mut Record,
        by: &str,
        retry: Retry,
    ) -> Result<Result<(), RetryRefused>> {
        let message = record.message_mut();
        let is_open_to_it =
            retry.is_forced() || message.is_unfinished() || message.status() == Status::Sent;
        if !is_open_to_it && self.is_replaced(message).await? {
            return Ok(Err(RetryRefused::Replaced));
        }
        Ok(message.retry(self.clock.now(), by, retry))
    }

    /// Whether its fallback, or the message that it is a fallback for, has gone or is going.
    async fn is_replaced(&self, message: &Message) -> Result<bool> {
        let options = &message.spec.options;
        let earlier = options.follows.iter().filter(|follows| follows.unread_after.is_none());
        let others: Vec<_> =
            earlier.flat_map(|it| &it.messages).chain(&options.wakes).copied().collect();
        let has_gone = |other: &Message| match other.status() {
            Status::Sent => true,
            Status::Pending | Status::Sending => !other.attempts().is_empty(),
            // Its own event's fallback was stopped, so another may have carried the rest of the digest.
            _ => message.carries_others() && !other.missed(),
        };
        Ok(self.carriers_of(&others).await?.iter().any(has_gone))
    }

    /// Those of an event's messages that exist. One that went into a digest is stood for by the digest.
    pub async fn carriers_of(&self, ids: &[MessageId]) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for record in self.records.siblings(ids).await? {
            let carrier = match record.message().digested_into {
                Some(id) => {
                    self.records.find_message(&TenantScope::one(&record.event.tenant), id).await?
                }
                None => None,
            };
            messages.extend(carrier.unwrap_or(record).into_value().message);
        }
        Ok(messages)
    }

    async fn wake_fallback(&self, id: MessageId) -> Result<()> {
        match self.records.sibling(id).await? {
            Some(mut fallback) => self.wake(&mut fallback, Reason::Following).await,
            None => Ok(()),
        }
    }

    /// The first message on a roster that still `belongs` there, looking as far as entries are
    /// `wanted`. Those on the way to it leave.
    pub async fn first_on(
        &self,
        roster: &str,
        wanted: impl Fn(&RosterEntry) -> bool,
        belongs: fn(&Message) -> bool,
    ) -> Result<Option<Stored<Record>>> {
        let mut entries = self.store.entries(roster, 1);
        while let Some(entry) = entries.next().await?.filter(&wanted) {
            match self.records.message_at(&entry.record).await? {
                Some(record) if belongs(record.message()) => return Ok(Some(record)),
                _ => self.store.leave(&entry).await?,
            }
        }
        Ok(None)
    }

    /// Writes it even if it is due already: it may be about to start waiting, and must lose.
    pub async fn wake(&self, record: &mut Stored<Record>, waiting_for: Reason) -> Result<()> {
        let wake = |message: &mut Message| {
            let is_waiting = message.status() == Status::Pending
                && message.why().is_none_or(|why| why.reason == waiting_for);
            if is_waiting {
                message.wake(self.clock.now());
            }
            is_waiting
        };
        self.records.update_message(record, wake).await
    }
}
