//! Digests. Each event has a message of its own, which waits on a roster. The first of them to pass every
//! check carries the digest: just before its attempt it takes in the others, in transactions that end
//! them as they are added to it. So each event is in exactly one digest, and a digest stays open for
//! as long as anything holds it back.

mod gather;
mod select;

use async_trait::async_trait;
pub(super) use gather::GatherDigest;
use tocsin_domain::{
    message::{Message, Reason},
    recipient::Audience,
    time::{HOUR, SECOND, Time},
};
use tocsin_store::{RecordStore, Result, RosterEntry, RosterStore};

use super::{Blocked, Candidate, Check};
use crate::Resources;

/// The most entries of a roster that are looked at. The rest wait for the next digest.
const MAX_ENTRIES: usize = 2000;

/// Keeps the messages of a digest from all trying to carry it at once.
pub(super) struct IsFirstInDigest {
    store: RosterStore,
    records: RecordStore,
}

impl IsFirstInDigest {
    pub fn new(resources: &Resources) -> Self {
        IsFirstInDigest {
            store: resources.store.rosters.clone(),
            records: resources.store.records.clone(),
        }
    }

    async fn has_one_ahead(&self, ours: &RosterEntry, now: Time) -> Result<bool> {
        let mut entries = self.store.entries(&ours.roster, 1);
        while let Some(entry) = entries.next().await?.filter(|entry| entry.is_before(ours)) {
            let record = self.records.message_at(&entry.record).await?;
            match record.as_ref().map(|record| record.message()).filter(|it| it.is_gathering()) {
                Some(ahead) if is_before_its_turn(ahead, now) => {}
                Some(_) => return Ok(true),
                None => self.store.leave(&entry).await?,
            }
        }
        Ok(false)
    }
}

#[async_trait]
impl Check for IsFirstInDigest {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let (message, now) = (candidate.message(), candidate.now());
        let may_wait = message.is_gathering() && !message.carries_others() && !candidate.is_dry_run;
        match RosterEntry::in_digest(candidate.record, now).filter(|_| may_wait) {
            Some(ours) if self.has_one_ahead(&ours, now).await? => {
                let why = Reason::Digest.because("an earlier event's message carries the digest");
                let wait = (now.since(candidate.turn.unwrap_or(now)) / 2).clamp(SECOND * 10, HOUR);
                Err(Blocked::Wait(why, now + wait))
            }
            _ => Ok(()),
        }
    }
}

/// An inline recipient is written out in each event, and the newest has the current address.
pub(super) struct UseNewestRecipient {
    store: RosterStore,
    records: RecordStore,
}

impl UseNewestRecipient {
    pub fn new(resources: &Resources) -> Self {
        UseNewestRecipient {
            store: resources.store.rosters.clone(),
            records: resources.store.records.clone(),
        }
    }
}

#[async_trait]
impl Check for UseNewestRecipient {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let message = candidate.message();
        let channel = message.spec.channel;
        let has_id =
            matches!(&message.spec.to, Audience::Inline(recipient) if recipient.id.is_some());
        let ours = RosterEntry::in_digest(candidate.record, candidate.now());
        let Some(ours) = ours.filter(|_| has_id && message.is_gathering()) else { return Ok(()) };

        let entries = self.store.entries(&ours.roster, 100).take(MAX_ENTRIES).await?;
        let newer = entries.iter().rev().take_while(|entry| ours.is_before(entry)).take(10);
        for entry in newer {
            let Some(other) = self.records.message_at(&entry.record).await? else { continue };
            let to = &other.message().spec.to;
            if matches!(to, Audience::Inline(it) if matches!(it.address(channel), Some(Ok(_)))) {
                let message = candidate.record.message_mut();
                message.readdressed = (*to != message.spec.to).then(|| to.clone());
                break;
            }
        }
        Ok(())
    }
}

/// Such a message holds up no other: its turn may be much later, or never come.
fn is_before_its_turn(message: &Message, now: Time) -> bool {
    let reason = message.why().map(|why| why.reason);
    !message.is_due(now)
        && matches!(reason, Some(Reason::Delay | Reason::Digest | Reason::Following))
}
