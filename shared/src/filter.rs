//! What operators select messages and dead letters by. A job keeps its filter, so these are stored.

use serde::{Deserialize, Serialize};

use crate::{
    channel::Channel,
    clock::Time,
    dead_letter::{self, DeadLetter},
    event::Record,
    id::DeadLetterId,
    message::{self, Status},
    recipient::Address,
};

pub(crate) fn allows<T: PartialEq>(wanted: &Option<T>, actual: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == actual)
}

/// Whether something of `owner`'s is within `scope`. No scope spans all tenants.
pub fn sees(scope: Option<&str>, owner: Option<&str>) -> bool {
    scope.is_none() || scope == owner
}

fn is_between(at: Time, since: Option<Time>, until: Option<Time>) -> bool {
    since.is_none_or(|since| since <= at) && until.is_none_or(|until| at <= until)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MessageFilter {
    pub tenant: Option<String>,
    pub event_id: Option<String>,
    pub recipient: Option<String>,
    pub status: Option<Status>,
    pub channel: Option<Channel>,
    pub kind: Option<String>,
    pub reason: Option<message::Reason>,
    /// These compare when a message ended unsent if such a `status` is given, and else when it was made.
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// The order in which to retry them.
    pub oldest_first: bool,
}

impl MessageFilter {
    pub fn ended_unsent(&self) -> Option<Status> {
        self.status
            .filter(|status| matches!(status, Status::Failed | Status::Skipped | Status::Cancelled))
    }

    /// As it was written, in case it is an id, and as that address would identify someone.
    pub fn recipients(&self) -> Vec<String> {
        let Some(written) = &self.recipient else { return Vec::new() };
        let address = Address::any(written).ok().map(|address| address.identity());
        [written.clone()].into_iter().chain(address.filter(|address| address != written)).collect()
    }

    pub fn matches(&self, record: &Record) -> bool {
        let (event, Some(message)) = (&record.event, &record.message) else { return false };
        let at = if self.ended_unsent().is_some() { message.changed_at() } else { message.created };
        allows(&self.tenant, &event.tenant)
            && allows(&self.event_id, &event.id)
            && allows(&self.kind, &event.kind)
            && allows(&self.status, &message.status())
            && allows(&self.channel, &message.intent.channel)
            && (self.recipient.is_none() || self.recipients().contains(&message.recipient()))
            && (self.reason.is_none() || self.reason == message.why().map(|why| why.reason))
            && is_between(at, self.since, self.until)
    }
}

/// Only open dead letters match.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LetterFilter {
    pub ids: Option<Vec<DeadLetterId>>,
    pub tenant: Option<String>,
    pub reason: Option<dead_letter::Reason>,
    pub kind: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// The order in which to replay them.
    pub oldest_first: bool,
}

impl LetterFilter {
    pub fn matches(&self, letter: &DeadLetter) -> bool {
        let kind = letter.event.as_ref().map(|event| &event.kind);
        letter.status() == dead_letter::Status::Open
            && sees(self.tenant.as_deref(), letter.tenant())
            && allows(&self.reason, &letter.current_refusal().reason)
            && (self.kind.is_none() || self.kind.as_ref() == kind)
            && is_between(letter.at, self.since, self.until)
    }
}
