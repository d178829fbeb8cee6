//! What is stored about an event.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    blob::Blob,
    dead_letter::{DeadLetterReason, Refusal},
    event::EventMeta,
    message::{Message, State},
    page::Cursor,
    time::Time,
};

/// An event's ledger, one of its messages, or both.
///
/// An event with one message and a small payload is a single record, which is what keeps it to two
/// writes. The message obeys the same state machine wherever it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "e")]
    pub event: EventMeta,
    #[serde(rename = "l", default, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<Ledger>,
    #[serde(rename = "m", default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
}

impl Record {
    /// For a record that was found, or is being worked on, for its message.
    pub fn message(&self) -> &Message {
        self.message.as_ref().expect("this record holds a message")
    }

    pub fn message_mut(&mut self) -> &mut Message {
        self.message.as_mut().expect("this record holds a message")
    }

    /// When a worker should be called to this record, if it is waiting rather than leased.
    pub fn waiting_until(&self) -> Option<Time> {
        match (self.message.as_ref().map(Message::state), self.fan_out()) {
            (Some(State::Pending { due, .. }), _) => Some(*due),
            (_, Some(fan_out)) if !fan_out.leased => Some(fan_out.due),
            _ => None,
        }
    }

    /// The id of the event that caused this one. Only its ledger knows.
    pub fn cause(&self) -> Option<&str> {
        self.ledger.as_ref()?.cause.as_deref()
    }

    pub fn was_caused_by(&self, other: &EventMeta) -> bool {
        self.cause() == Some(&other.id) && self.event.tenant == other.tenant
    }

    /// Whether no other item depends on it.
    pub fn is_whole(&self) -> bool {
        self.ledger.as_ref().is_none_or(|ledger| ledger.phase.is_whole())
    }

    pub fn is_purged(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.purged.is_some())
    }

    /// Why an event with this ledger's identity, and with `fingerprint`, is no repeat of it.
    pub fn conflict_with(&self, fingerprint: &str) -> Option<Refusal> {
        let first = self.ledger.as_ref().filter(|first| first.fingerprint != fingerprint)?;
        Some(DeadLetterReason::Conflict.because(format!(
            "event `{}` was received at {} with another type, version or data",
            self.event.id, first.received,
        )))
    }

    pub fn created(&self) -> Time {
        let message = self.message.as_ref().map(|message| message.created);
        self.ledger.as_ref().map(|ledger| ledger.received).or(message).unwrap_or_default()
    }

    /// When the event is too old to be repeated and the message here has been finished for long
    /// enough. `None` while that message is unfinished.
    pub fn needed_until(&self, retention: Duration) -> Option<Time> {
        if let Some(until) = self.ledger.as_ref().and_then(|ledger| ledger.purged) {
            return Some(until);
        }
        let ended = self.message.as_ref().map_or(Some(self.created()), |m| m.ended_at())?;
        let stamped = self.event.time.filter(|_| self.ledger.is_some());
        let in_inbox =
            self.message.as_ref().and_then(|message| Some(message.inbox.as_ref()?.kept.0));
        Some(ended.max(stamped.unwrap_or_default()) + retention.max(in_inbox.unwrap_or_default()))
    }

    /// Leaves only what catches a repeat, for as long as the whole record would have.
    pub fn purge(&mut self, retention: Duration) {
        let purged = self.needed_until(retention);
        if let Some(ledger) = &mut self.ledger {
            ledger.data = Blob::Inline(RawValue::NULL.to_owned());
            ledger.attributes = None;
            ledger.about = None;
            ledger.purged = purged;
        }
        self.message = None;
    }

    pub fn fan_out(&self) -> Option<&FanOut> {
        match &self.ledger.as_ref()?.phase {
            Phase::FanningOut(fan_out) => Some(fan_out),
            _ => None,
        }
    }
}

/// The proof that an event was taken in, with its payload.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ledger {
    #[serde(rename = "t")]
    pub received: Time,
    #[serde(rename = "f")]
    pub fingerprint: String,
    #[serde(rename = "d")]
    pub data: Blob,
    #[serde(rename = "a", default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Blob>,
    #[serde(rename = "m")]
    pub messages: usize,
    /// How many groups it addresses, and how many messages those have made so far.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub groups: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub group_messages: usize,
    /// Whether it concerns several people, so that erasing one must leave the rest of the payload.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// The recipient that it creates or updates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// Its `causationid`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Set once its payload and messages are purged: until when it must still catch repeats.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purged: Option<Time>,
    #[serde(rename = "n", default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    #[serde(rename = "v", default, skip_serializing_if = "std::ops::Not::not")]
    pub version_assumed: bool,
    #[serde(rename = "p", default, skip_serializing_if = "Phase::is_whole")]
    pub phase: Phase,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Ledger {
    /// Whether it made no message although a rule applied.
    pub fn is_unreached(&self) -> bool {
        self.messages + self.groups == 0 && self.notes.iter().any(|note| !note.intended)
    }

    pub fn why_nobody(&self) -> Option<String> {
        let notes: Vec<_> = self.notes.iter().map(Note::to_string).collect();
        match self.messages + self.group_messages {
            0 if self.groups > 0 => (!matches!(self.phase, Phase::FanningOut(_)))
                .then(|| "its groups have no members".to_owned()),
            0 if notes.is_empty() => Some("its type has no rules".to_owned()),
            0 => Some(notes.join("; ")),
            _ => None,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Everything about the event is in this record, which can simply expire.
    #[default]
    Whole,
    /// Its messages are still being recorded.
    FanningOut(FanOut),
    /// It has messages or chunks elsewhere, and must outlive them: at this time a worker
    /// deletes it if they are gone.
    #[serde(rename = "review")]
    Expiring(Time),
}

impl Phase {
    fn is_whole(&self) -> bool {
        matches!(self, Phase::Whole)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FanOut {
    /// What there is to do, fixed at intake so that a deploy cannot change the set.
    pub plan: Blob,
    /// Tasks done, and how far into the next one it is.
    pub done: usize,
    pub cursor: Option<Cursor>,
    /// Messages recorded, those of groups aside.
    pub recorded: usize,
    /// When to carry on: at once, or when the lease runs out.
    pub due: Time,
    pub leased: bool,
    /// Leases that ran out since `done` last moved.
    pub stalls: u32,
    /// The stored format that the plan needs, if it is not the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
}

/// Why a rule reached nobody, or not everybody.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub rule: String,
    pub why: String,
    /// Whether the catalog meant it so, as when `when` is false.
    pub intended: bool,
    /// Whether it is because `when` did not hold.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unmatched: bool,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rule `{}`: {}", self.rule, self.why)
    }
}
