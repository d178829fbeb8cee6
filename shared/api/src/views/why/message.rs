//! The story of one message.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    channel::Channel,
    message::{AttemptStatus, Message, Reason, State, Status, Step},
    text::count,
    time::{MINUTE, Time},
};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::views::{Line, Tone};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MessageStory {
    pub id: Uuid,
    pub channel: Channel,
    pub recipient: String,
    pub rule: String,
    pub status: Status,
    pub steps: Vec<Line>,
    /// What happens next, and when.
    pub next: Option<Line>,
}

impl MessageStory {
    pub(super) fn of(message: &Message, now: Time) -> Self {
        let history = message.steps().iter().enumerate();
        let told = history.filter_map(|(index, entry)| {
            tell(message, index).map(|(tone, text)| tone.line(entry.at, text))
        });
        MessageStory {
            id: message.spec.id.0,
            channel: message.spec.channel,
            recipient: message.recipient(),
            rule: message.spec.rule.clone(),
            status: message.status(),
            steps: told.collect(),
            next: next(message, now),
        }
    }
}

/// `None` for a step that the ones around it already tell.
fn tell(message: &Message, index: usize) -> Option<(Tone, String)> {
    let (history, number) = (message.steps(), message.attempts_before(index));
    Some(match &history[index].step {
        Step::Start(_) => return None,
        Step::Result(result) => {
            let attempt =
                format!("Attempt {number}, by {},", message.attempts()[number - 1].provider);
            let said =
                result.detail.as_ref().map_or(".".to_owned(), |detail| format!(": {detail}"));
            match result.status {
                AttemptStatus::Sent => (Tone::Good, format!("{attempt} was accepted{said}")),
                AttemptStatus::Unknown => {
                    (Tone::Bad, format!("{attempt} may or may not have gone out{said}"))
                }
                _ => (Tone::Bad, format!("{attempt} failed{said}")),
            }
        }
        Step::Wait(why) if why.reason == Reason::Retry => return None,
        Step::Wait(why) => (Tone::Waiting, format!("Put off, at no cost in attempts. {why}")),
        Step::End(_, None) => return None,
        Step::End(Status::Sent, Some(why)) => {
            (Tone::Plain, format!("Not sent a second time. {why}"))
        }
        Step::End(Status::Failed, Some(why)) if why.reason == Reason::RetriesExhausted => {
            (Tone::Bad, format!("Failed, after {}.", count(number, "attempt")))
        }
        Step::End(Status::Failed, Some(why)) => (Tone::Bad, format!("Failed. {why}")),
        Step::End(Status::Skipped, Some(why)) => (Tone::Plain, format!("Skipped. {why}")),
        Step::End(_, Some(why)) => (Tone::Plain, format!("Cancelled. {why}")),
        Step::Retry { by, .. } => (Tone::Plain, format!("Key {by} asked for a retry.")),
        Step::Read => (Tone::Good, "Read.".to_owned()),
        Step::Archived => (Tone::Plain, "Archived in the inbox.".to_owned()),
        Step::Feedback { report, .. } => (Tone::Plain, format!("The provider reported: {report}")),
        Step::TooLate(why) => {
            (Tone::Bad, format!("Cancelled {}, after it had gone out.", why.detail))
        }
    })
}

fn next(message: &Message, now: Time) -> Option<Line> {
    let number = message.attempts().len();
    Some(match (message.state(), message.why().map(|why| why.reason)) {
        (State::Pending { .. }, Some(Reason::Paused)) => {
            Tone::Waiting.line(None, "It is attempted when an operator lifts the pause.")
        }
        (State::Pending { due }, _) if *due + MINUTE * 2 < now => {
            Tone::Bad.line(*due, "It is overdue; the health report should say why.")
        }
        (State::Pending { due }, Some(Reason::Following | Reason::Ordering)) => Tone::Waiting
            .line(*due, "It looks again at the messages before it, or sooner if they end."),
        (State::Pending { due }, _) => {
            Tone::Waiting.line(*due, format!("Attempt {} is due.", number + 1))
        }
        (State::Sending { lease, .. }, _) => Tone::Waiting.line(
            *lease,
            format!(
                "Attempt {number} is under way. With no result by this time, it counts as unknown."
            ),
        ),
        (State::Ended(Status::Failed), _) => {
            Tone::Waiting.line(None, "Nothing, until an operator retries it.")
        }
        (State::Ended(_), _) => return None,
    })
}
