//! A message and its state machine. Nothing here does I/O or reads a clock.
//!
//! ```text
//! pending ──start──▶ sending ──finish──▶ sent | failed
//!    ▲  └──end──▶ failed | skipped | cancelled   │
//!    └────────── finish, with attempts left ─────┘
//! ```
//!
//! `sending` is written before the provider is called. A lease that runs out there becomes an
//! `unknown` attempt, which is the only way to a second send without an operator.

mod afterwards;
mod options;
mod reason;
mod retry;
mod spec;
mod step;
#[cfg(test)]
mod tests;
mod timing;
mod waiting;

use std::time::Duration;

pub use afterwards::{Cancelled, InboxFolder};
pub use options::{Cancellable, DeliveryOptions, Digestible, Follows, Moment, Throttle};
pub use reason::Reason;
pub use retry::{Retry, RetryRefused};
use serde::{Deserialize, Serialize};
pub use spec::{MessageSpec, Order};
pub use step::{Attempt, AttemptResult, AttemptStatus, Explanation, Step, TimedStep};
pub use timing::{Closing, ORDER_GRACE, Timing, Window};
pub use waiting::MAX_HOLD;

use crate::{
    channel::Channel,
    id::{ItemKey, MessageId},
    provider::Reply,
    recipient::Audience,
    text::shorten,
    time::{HOUR, Period, SECOND, Time},
};

/// The longest wait that a receiver's `Retry-After` can ask for.
pub const MAX_RETRY_AFTER: Duration = HOUR;

/// Operators cannot retry a message with a longer history, which keeps it within one table item.
const MAX_HISTORY: usize = 400;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Pending,
    Sending,
    Sent,
    Failed,
    Skipped,
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Pending {
        due: Time,
    },
    Sending {
        lease: Time,
        /// The message's place in the due index. Left as it was, since moving it costs two writes.
        /// `None` while an unacknowledged queue message stands in for it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        due: Option<Time>,
    },
    Ended(Status),
}

/// The other events of the digest that a message carries.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Carried {
    pub events: Vec<ItemKey>,
    pub bytes: usize,
    /// No more will be added.
    pub sealed: bool,
    /// How many of them come before the message's own event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<usize>,
}

/// The words of an inbox message, which is delivered by being stored.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct InboxText {
    pub subject: Option<String>,
    pub body: String,
    /// How long the inbox keeps it.
    pub kept: Period,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    #[serde(rename = "i")]
    pub spec: MessageSpec,
    #[serde(rename = "t")]
    pub created: Time,
    #[serde(rename = "s")]
    state: State,
    #[serde(rename = "h", default)]
    steps: Vec<TimedStep>,
    /// Set when an operator asked for one more attempt: how the message ends if that one fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_try: Option<Status>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inbox: Option<InboxText>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Carried>,
    /// The message that carries its digest, if that is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digested_into: Option<MessageId>,
    /// The inline recipient as a later event of its digest wrote them, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readdressed: Option<Audience>,
}

impl Message {
    pub fn new(spec: MessageSpec, now: Time) -> Self {
        let state = State::Pending { due: now };
        let mut message = Message {
            spec,
            created: now,
            state,
            steps: Vec::new(),
            last_try: None,
            inbox: None,
            carried: None,
            digested_into: None,
            readdressed: None,
        };
        let window = message.window();
        if now < window.closes {
            message.wait(now, message.held_by(window, now), window.closes);
        }
        message
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn steps(&self) -> &[TimedStep] {
        &self.steps
    }

    pub fn attempts(&self) -> Vec<Attempt<'_>> {
        step::attempts(&self.steps)
    }

    /// How many had started before the step at this index of the history.
    pub fn attempts_before(&self, index: usize) -> usize {
        step::attempts(&self.steps[..index]).len()
    }

    /// Where it goes.
    pub fn addressee(&self) -> &Audience {
        self.readdressed.as_ref().unwrap_or(&self.spec.to)
    }

    pub fn recipient(&self) -> String {
        self.spec.to.identity(self.spec.channel).unwrap_or_default()
    }

    /// The same on every channel, where [`Self::recipient`] may be each channel's address.
    pub fn person(&self) -> String {
        self.spec.to.identity(Channel::Inbox).unwrap_or_default()
    }

    pub fn status(&self) -> Status {
        match self.state {
            State::Pending { .. } => Status::Pending,
            State::Sending { .. } => Status::Sending,
            State::Ended(status) => status,
        }
    }

    pub fn why(&self) -> Option<&Explanation> {
        let is_a_change = |entry: &&TimedStep| {
            !matches!(
                entry.step,
                Step::Read | Step::Archived | Step::Feedback { .. } | Step::TooLate(_)
            )
        };
        match &self.steps.iter().rfind(is_a_change)?.step {
            Step::Wait(why) | Step::End(_, Some(why)) => Some(why),
            _ => None,
        }
    }

    /// Whether it is a digest's message that can still take in events, or be taken in by another.
    pub fn is_gathering(&self) -> bool {
        self.spec.options.digest.is_some()
            && self.status() == Status::Pending
            && self.carried.as_ref().is_none_or(|carried| !carried.sealed)
    }

    /// Such a message no longer stands for its own event alone, so nothing about that event stops it.
    pub fn carries_others(&self) -> bool {
        self.carried.as_ref().is_some_and(|carried| !carried.events.is_empty())
    }

    pub fn changed_at(&self) -> Time {
        self.steps.last().map_or(self.created, |entry| entry.at)
    }

    pub fn is_unfinished(&self) -> bool {
        !matches!(self.state, State::Ended(_))
    }

    pub fn ended_at(&self) -> Option<Time> {
        matches!(self.state, State::Ended(_)).then(|| self.changed_at())
    }

    /// When a worker next has something to do: attempt it, or take over from a dead one.
    pub fn next_due(&self) -> Option<Time> {
        match self.state {
            State::Pending { due } => Some(due),
            State::Sending { lease, .. } => Some(lease),
            State::Ended(_) => None,
        }
    }

    /// Whether it is due. A wait may end a moment early, as clocks differ; a lease never does.
    pub fn is_due(&self, now: Time) -> bool {
        match self.state {
            State::Pending { due } => due <= now + SECOND,
            State::Sending { lease, .. } => lease <= now,
            State::Ended(_) => false,
        }
    }

    /// Records an attempt that is about to be made.
    pub fn start(&mut self, at: Time, provider: &str, lease: Time) {
        if let Some(digest) = &self.spec.options.digest {
            self.carried
                .get_or_insert(Carried { bytes: digest.bytes, ..Carried::default() })
                .sealed = true;
        }
        self.state = State::Sending { lease, due: self.next_due() };
        self.note(at, Step::Start(provider.to_owned()));
    }

    /// Leaves an attempt out of the due index, because the queue will redeliver if it is lost.
    pub fn rely_on_queue(&mut self) {
        if let State::Sending { due, .. } = &mut self.state {
            *due = None;
        }
    }

    /// Records the result of the attempt under way. `jitter` is from 0 to 1.
    pub fn finish(&mut self, now: Time, reply: &Reply, schedule: &[Period], jitter: f64) {
        let at = self.changed_at();
        let result = AttemptResult {
            status: AttemptStatus::of(reply),
            millis: now.since(at).as_millis() as u64,
            detail: reply.detail().map(|detail| shorten(detail, step::MAX_DETAIL)),
            free: matches!(reply, Reply::Throttled(_) | Reply::AccountBlocked(_)),
        };
        self.note(at, Step::Result(result));

        let mut fail = |why| self.end(at, Status::Failed, why);
        match reply {
            Reply::Accepted(_) => self.close(at, Status::Sent, None),
            Reply::Rejected(error) => fail(Reason::Rejected.because(error)),
            Reply::Gone(error) => fail(Reason::EndpointDisabled.because(error)),
            Reply::Unknown(error) => self.doubt(at, now, error, schedule, jitter),
            Reply::Failed { error, retry_after } => {
                let not_before = now + retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
                self.back_off(at, (now, not_before), error, schedule, jitter);
            }
            Reply::Throttled(error) | Reply::AccountBlocked(error) if self.last_try.is_some() => {
                self.end(at, Status::Failed, Reason::RetriesExhausted.because(error));
            }
            Reply::Throttled(error) => {
                let until = now + (SECOND * 5).mul_f64(1.0 + jitter);
                self.hold(at, Reason::Throttled.because(error), until, jitter);
            }
            Reply::AccountBlocked(error) => {
                self.hold(at, Reason::BreakerOpen.because(error), now + SECOND * 30, jitter);
            }
        }
    }

    /// Records that the worker making the attempt was not heard from again.
    pub fn abandon(&mut self, now: Time, schedule: &[Period], jitter: f64) {
        let detail = "the worker stopped before it recorded a result";
        let result = AttemptResult {
            status: AttemptStatus::Unknown,
            millis: now.since(self.changed_at()).as_millis() as u64,
            detail: Some(detail.to_owned()),
            free: false,
        };
        self.note(now, Step::Result(result));
        self.doubt(now, now, detail, schedule, jitter);
    }

    /// Ends the message unsent. One that was sent before a forced retry stays sent.
    pub fn end(&mut self, at: Time, status: Status, why: Explanation) {
        let status = if self.last_try == Some(Status::Sent) { Status::Sent } else { status };
        self.close(at, status, Some(why));
    }

    fn doubt(&mut self, at: Time, now: Time, error: &str, schedule: &[Period], jitter: f64) {
        if self.spec.at_most_once {
            self.end(at, Status::Failed, Reason::UnknownResult.because(error));
        } else {
            self.back_off(at, (now, now), error, schedule, jitter);
        }
    }

    fn close(&mut self, at: Time, status: Status, why: Option<Explanation>) {
        self.note(at, Step::End(status, why));
        self.state = State::Ended(status);
        self.last_try = None;
    }

    /// Workers' clocks differ, but a history never runs backwards.
    fn note(&mut self, at: Time, step: Step) {
        self.steps.push(TimedStep { at: at.max(self.changed_at()), step });
    }
}
