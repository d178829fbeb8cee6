//! The steps of a message's history, which is append-only. Attempts, the audit trail, outcomes and counters are all
//! read from it.

use serde::{Deserialize, Serialize};

use super::{Reason, Status};
use crate::{provider::Reply, text::shorten, time::Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimedStep {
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
    Wait(Explanation),
    End(Status, Option<Explanation>),
    /// An operator, named by key id, asked for another try.
    Retry {
        by: String,
        from: Status,
    },
    Read,
    Archived,
    /// The provider reported this later. If it `overturns` the send, an `End` follows.
    #[serde(rename = "heard")]
    Feedback {
        report: String,
        overturns: bool,
    },
    /// It was cancelled after it had been sent.
    TooLate(Explanation),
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

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AttemptStatus {
    Started,
    Sent,
    Failed,
    Unknown,
}

impl AttemptStatus {
    pub(super) fn of(reply: &Reply) -> AttemptStatus {
        match reply {
            Reply::Accepted(_) => AttemptStatus::Sent,
            Reply::Unknown(_) => AttemptStatus::Unknown,
            _ => AttemptStatus::Failed,
        }
    }
}

/// A reason, with the particulars.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub reason: Reason,
    pub detail: String,
}

/// Errors can quote whole responses, and a record must stay small.
pub(super) const MAX_DETAIL: usize = 300;

impl Reason {
    pub fn because(self, detail: impl ToString) -> Explanation {
        Explanation { reason: self, detail: shorten(&detail.to_string(), MAX_DETAIL) }
    }
}

impl std::fmt::Display for Explanation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.reason, self.detail)
    }
}

/// One call to a provider.
pub struct Attempt<'a> {
    pub provider: &'a str,
    pub started: Time,
    pub result: Option<&'a AttemptResult>,
}

pub(super) fn attempts(steps: &[TimedStep]) -> Vec<Attempt<'_>> {
    let mut attempts: Vec<Attempt> = Vec::new();
    for entry in steps {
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
