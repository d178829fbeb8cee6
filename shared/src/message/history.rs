//! The append-only history of a message. Attempts, the audit trail, outcomes and counters are all
//! read from it.

use serde::{Deserialize, Serialize};

use super::{Reason, Status};
use crate::clock::Time;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// When the run of work that led to this began. An attempt's start and result share it.
    #[serde(rename = "t")]
    pub at: Time,
    #[serde(rename = "s")]
    pub step: Step,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// An attempt with this provider is about to be made.
    Start(String),
    Result(AttemptResult),
    Wait(Why),
    End(Status, Option<Why>),
    /// An operator, named by key id, asked for another try.
    Retry {
        by: String,
        from: Status,
    },
    Read,
    Archived,
    /// The provider reported this later. If it `overturns` the send, an `End` follows.
    Heard {
        report: String,
        overturns: bool,
    },
    /// It was cancelled after it had been sent.
    TooLate(Why),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AttemptResult {
    #[serde(rename = "s")]
    pub status: AttemptStatus,
    #[serde(rename = "ms")]
    pub millis: u64,
    /// The provider's id for what it accepted, or else the error.
    #[serde(rename = "d", default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The provider would take nothing just then, so the retry schedule is not charged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub free: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttemptStatus {
    Started,
    Sent,
    Failed,
    Unknown,
}

/// A reason, with the particulars.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Why {
    pub reason: Reason,
    pub detail: String,
}

/// Errors can quote whole responses, and a record must stay small.
pub(super) const MAX_DETAIL: usize = 300;

impl Reason {
    pub fn because(self, detail: impl AsRef<str>) -> Why {
        Why { reason: self, detail: crate::text::shorten(detail.as_ref(), MAX_DETAIL) }
    }
}

impl std::fmt::Display for Why {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", crate::text::name_of(self.reason), self.detail)
    }
}

/// One call to a provider.
pub struct Attempt<'a> {
    pub provider: &'a str,
    pub started: Time,
    pub result: Option<&'a AttemptResult>,
}

pub(super) fn attempts(history: &[Entry]) -> Vec<Attempt<'_>> {
    let mut attempts: Vec<Attempt> = Vec::new();
    for entry in history {
        match (&entry.step, attempts.last_mut()) {
            (Step::Start(provider), _) => {
                attempts.push(Attempt { provider, started: entry.at, result: None });
            }
            (Step::Result(result), Some(attempt)) => attempt.result = Some(result),
            _ => {}
        }
    }
    attempts
}
