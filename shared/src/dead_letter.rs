//! A dead letter: an input that could not be processed, kept whole, with the reason.

use serde::{Deserialize, Serialize};

use crate::{
    clock::Time,
    event::{Blob, Head},
    id::DeadLetterId,
    intake::Arrival,
    text::shorten,
};

/// How much of its body a dead letter shows in a list, in bytes.
pub const PREVIEW: usize = 500;

/// Keeps a letter within one table item.
const MAX_HISTORY: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DeadLetterReason)]
pub enum Reason {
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
    pub reason: Reason,
    pub detail: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", crate::text::name_of(self.reason), self.detail)
    }
}

impl Reason {
    pub fn because(self, detail: impl AsRef<str>) -> Refusal {
        Refusal { reason: self, detail: shorten(detail.as_ref(), 1000) }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DeadLetter {
    pub id: DeadLetterId,
    pub at: Time,
    pub refusal: Refusal,
    /// What could be read of the event. Without a tenant, only keys that span tenants see the letter.
    pub event: Option<Head>,
    pub origin: Origin,
    /// The original text, as a JSON string.
    pub body: Blob,
    pub preview: String,
    /// What is replayed in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
    /// Whether an outcome is published. Not if that could feed a loop.
    pub announce: bool,
    #[serde(default)]
    pub history: Vec<Handling>,
    /// When to delete a closed letter together with its chunks.
    pub review: Option<Time>,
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
    /// The body is the key of a stored record whose work is set aside.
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

#[derive(Debug, Clone, Copy, PartialEq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DeadLetterStatus)]
pub enum Status {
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
        self.history.last().filter(|_| self.status() != Status::Open).map(|handling| handling.at)
    }

    pub fn status(&self) -> Status {
        match self.history.last().map(|handling| &handling.result) {
            Some(Handled::Replayed) => Status::Replayed,
            Some(Handled::Discarded) => Status::Discarded,
            _ => Status::Open,
        }
    }

    /// Why it was refused most recently.
    pub fn current_refusal(&self) -> &Refusal {
        let again = self.history.iter().rev().find_map(|handling| match &handling.result {
            Handled::RefusedAgain(refusal) => Some(refusal),
            _ => None,
        });
        again.unwrap_or(&self.refusal)
    }

    /// Adds to the history, unless the letter is closed or a replay only met the same refusal. A
    /// history that is full takes only what closes it.
    pub fn record(&mut self, now: Time, by: &str, result: Handled) -> bool {
        let closes = matches!(result, Handled::Replayed | Handled::Discarded);
        let is_news = self.status() == Status::Open
            && (closes || self.history.len() < MAX_HISTORY)
            && result != Handled::RefusedAgain(self.current_refusal().clone());
        if is_news {
            let at = now.max(self.history.last().map_or(self.at, |last| last.at));
            self.history.push(Handling { at, by: by.to_owned(), result });
        }
        is_news
    }
}
