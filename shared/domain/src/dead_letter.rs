//! A dead letter: an input that could not be processed, kept whole, with the reason.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    arrival::Arrival, blob::Blob, event::EventMeta, id::DeadLetterId, text::shorten, time::Time,
};

/// How much of its body a dead letter shows in a list, in bytes.
pub const PREVIEW: usize = 500;

/// Keeps a letter within one table item.
const MAX_HISTORY: usize = 100;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeadLetterReason {
    Malformed,
    UnknownType,
    WrongSource,
    NoTenant,
    UnknownVersion,
    Schema,
    /// A rule's expression could not be evaluated on this event.
    Rule,
    Conflict,
    TooOld,
    /// It descends from too many outcomes.
    Loop,
    /// Its queue gave up on it.
    Exhausted,
    /// The relay could not read this stored record.
    Unreadable,
}

/// Why an input cannot be processed, however often it is tried.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub reason: DeadLetterReason,
    pub detail: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.reason, self.detail)
    }
}

impl DeadLetterReason {
    pub fn because(self, detail: impl ToString) -> Refusal {
        Refusal { reason: self, detail: shorten(&detail.to_string(), 1000) }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DeadLetter {
    pub id: DeadLetterId,
    pub at: Time,
    pub refusal: Refusal,
    /// What could be read of the event. Without a tenant, only keys that span tenants see the letter.
    pub event: Option<EventMeta>,
    pub origin: Origin,
    /// The original text, as a JSON string.
    pub body: Blob,
    pub preview: String,
    /// What is replayed in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
    /// Whether an outcome is published. Not if that could feed a loop.
    pub announce: bool,
    #[serde(rename = "history", default)]
    pub handlings: Vec<Handling>,
    /// When to delete a closed letter together with its chunks.
    #[serde(rename = "review")]
    pub expire_at: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Correction {
    /// As a JSON string.
    pub body: Blob,
    /// The tenant whose events are all that it may hold.
    pub confined_to: Option<String>,
    /// Whether it holds an event of a sensitive type.
    pub sensitive: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The body is what a publisher sent.
    Intake(Arrival),
    /// The body is the key of a stored record whose work is quarantined.
    Record,
}

/// What an operator, named by key id, did with a dead letter.
#[derive(Clone, Serialize, Deserialize)]
pub struct Handling {
    pub at: Time,
    pub by: String,
    pub result: Handled,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handled {
    Corrected,
    Replayed,
    Discarded,
    RefusedAgain(Refusal),
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DeadLetterStatus {
    Open,
    Replayed,
    Discarded,
}

impl DeadLetter {
    pub fn tenant(&self) -> Option<&str> {
        match (&self.event, &self.origin) {
            (Some(event), _) => Some(&event.tenant),
            (None, Origin::Intake(arrival)) => arrival.tenant.as_deref(),
            (None, Origin::Record) => None,
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        [&self.body].into_iter().chain(self.correction.as_ref().map(|it| &it.body))
    }

    /// As much of its body as needs no further read, to search in. It may still be escaped as JSON.
    pub fn text_at_hand(&self) -> &str {
        match &self.body {
            Blob::Inline(json) => json.get(),
            Blob::Chunked { .. } => &self.preview,
        }
    }

    pub fn closed_at(&self) -> Option<Time> {
        self.handlings
            .last()
            .filter(|_| self.status() != DeadLetterStatus::Open)
            .map(|handling| handling.at)
    }

    /// `None` while it is open: only an operator ends a dead letter.
    pub fn needed_until(&self, retention: Duration) -> Option<Time> {
        self.closed_at().map(|closed| closed + retention)
    }

    pub fn status(&self) -> DeadLetterStatus {
        match self.handlings.last().map(|handling| &handling.result) {
            Some(Handled::Replayed) => DeadLetterStatus::Replayed,
            Some(Handled::Discarded) => DeadLetterStatus::Discarded,
            _ => DeadLetterStatus::Open,
        }
    }

    /// Why it was refused most recently.
    pub fn current_refusal(&self) -> &Refusal {
        let again = self.handlings.iter().rev().find_map(|handling| match &handling.result {
            Handled::RefusedAgain(refusal) => Some(refusal),
            _ => None,
        });
        again.unwrap_or(&self.refusal)
    }

    /// Adds to the history, unless the letter is closed or a replay only met the same refusal. A
    /// history that is full takes only what closes it.
    pub fn record(&mut self, now: Time, by: &str, result: Handled) -> bool {
        let closes = matches!(result, Handled::Replayed | Handled::Discarded);
        let is_news = self.status() == DeadLetterStatus::Open
            && (closes || self.handlings.len() < MAX_HISTORY)
            && result != Handled::RefusedAgain(self.current_refusal().clone());
        if is_news {
            let at = now.max(self.handlings.last().map_or(self.at, |last| last.at));
            self.handlings.push(Handling { at, by: by.to_owned(), result });
        }
        is_news
    }
}
