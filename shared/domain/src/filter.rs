//! What operators select messages and dead letters by. A job keeps its filter, so these are stored.
//!
//! The store applies a filter's tenant scope; `matches` is the rest of the filter.

use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    channel::Channel,
    dead_letter::{DeadLetter, DeadLetterReason, DeadLetterStatus},
    event::EventMeta,
    history::{Change, HistoryEntry},
    id::{DeadLetterId, MessageId},
    message::{Reason, Status},
    record::Record,
    scope::TenantScope,
    time::Time,
};

pub fn allows<T: PartialEq>(wanted: &Option<T>, actual: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == actual)
}

fn is_between(at: Time, since: Option<Time>, until: Option<Time>) -> bool {
    since.is_none_or(|since| since <= at) && until.is_none_or(|until| at <= until)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MessageFilter {
    #[serde(rename = "tenant")]
    pub scope: TenantScope,
    pub event_id: Option<String>,
    pub recipient: Option<String>,
    pub status: Option<Status>,
    pub channel: Option<Channel>,
    pub kind: Option<String>,
    pub reason: Option<Reason>,
    /// These compare when a message ended unsent if such a `status` is given, and else when it was made.
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// The order in which to retry them.
    pub oldest_first: bool,
}

impl MessageFilter {
    pub fn within(scope: TenantScope) -> Self {
        MessageFilter {
            scope,
            event_id: None,
            recipient: None,
            status: None,
            channel: None,
            kind: None,
            reason: None,
            since: None,
            until: None,
            oldest_first: false,
        }
    }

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
        allows(&self.event_id, &event.id)
            && allows(&self.kind, &event.kind)
            && allows(&self.status, &message.status())
            && allows(&self.channel, &message.spec.channel)
            && (self.recipient.is_none() || self.recipients().contains(&message.recipient()))
            && (self.reason.is_none() || self.reason == message.why().map(|why| why.reason))
            && is_between(at, self.since, self.until)
    }
}

/// Only open dead letters match.
#[derive(Clone, Serialize, Deserialize)]
pub struct DeadLetterFilter {
    pub ids: Option<Vec<DeadLetterId>>,
    #[serde(rename = "tenant")]
    pub scope: TenantScope,
    pub reason: Option<DeadLetterReason>,
    pub kind: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// The order in which to replay them.
    pub oldest_first: bool,
}

impl DeadLetterFilter {
    pub fn within(scope: TenantScope) -> Self {
        DeadLetterFilter {
            ids: None,
            scope,
            reason: None,
            kind: None,
            since: None,
            until: None,
            oldest_first: false,
        }
    }

    pub fn matches(&self, letter: &DeadLetter) -> bool {
        let kind = letter.event.as_ref().map(|event| &event.kind);
        letter.status() == DeadLetterStatus::Open
            && allows(&self.reason, &letter.current_refusal().reason)
            && (self.kind.is_none() || self.kind.as_ref() == kind)
            && is_between(letter.at, self.since, self.until)
    }
}

#[derive(Clone)]
pub struct AuditFilter {
    pub scope: TenantScope,
    pub event_id: Option<String>,
    pub correlation_id: Option<String>,
    pub message_id: Option<MessageId>,
    /// Only what operators asked for, and of that only what this key did.
    pub only_actions: bool,
    pub by: Option<String>,
}

impl AuditFilter {
    pub fn matches(&self, entry: &HistoryEntry) -> bool {
        let field = |wanted: &Option<String>, of: fn(&EventMeta) -> &str| {
            wanted.as_deref().is_none_or(|wanted| entry.event.map(of) == Some(wanted))
        };
        let message = entry.message().map(|message| message.spec.id);
        (self.by.is_none() || self.by.as_deref() == entry.describe().by)
            && (!self.only_actions || matches!(entry.change, Change::Acted(_)))
            && field(&self.event_id, |event| &event.id)
            && field(&self.correlation_id, EventMeta::correlation_id)
            && self.message_id.is_none_or(|wanted| message == Some(wanted))
    }
}
