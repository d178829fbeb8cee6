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
mod history;
mod intent;
mod reason;
mod terms;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use afterwards::{Cancelled, Shelf};
pub use history::{Attempt, AttemptResult, AttemptStatus, Entry, Step, Why};
pub use intent::{Intent, Order};
pub use reason::Reason;
use serde::{Deserialize, Serialize};
pub use terms::{Cancellable, Digestible, Follows, Moment, Terms, Throttle};

use crate::{
    channel::{Channel, Reply},
    clock::{HOUR, Period, SECOND, Time},
    id::MessageId,
    text::shorten,
};

/// A message with a fallback gets no more, or the fallback would come a day late.
const ATTEMPTS_BEFORE_FALLBACK: usize = 3;

/// How long an unwilling provider may hold a message before it fails.
pub const MAX_HOLD: Duration = Duration::from_secs(72 * 3600);

/// The longest wait that a receiver's `Retry-After` can ask for.
pub const MAX_RETRY_AFTER: Duration = HOUR;

/// Operators cannot retry a message with a longer history, which keeps it within one table item.
const MAX_HISTORY: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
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
    pub events: Vec<crate::store::Key>,
    pub bytes: usize,
    /// No more will be added.
    pub sealed: bool,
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
    pub intent: Intent,
    #[serde(rename = "t")]
    pub created: Time,
    #[serde(rename = "s")]
    state: State,
    #[serde(rename = "h", default)]
    history: Vec<Entry>,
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
}

/// What an operator asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retry {
    /// One attempt. `force` allows it for a message that was sent.
    Once { force: bool },
    /// The whole schedule again.
    Afresh,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RetryRefused {
    #[error("this message was sent; pass force=true to send it again")]
    Sent,
    #[error("this message is in the inbox, which never repeats")]
    InInbox,
    #[error("this message went out in a digest; retry the message that carries it")]
    Digested,
    #[error("an attempt is under way")]
    UnderWay,
    #[error("this message has been retried too often")]
    TooOften,
}

impl Message {
    pub fn new(intent: Intent, now: Time) -> Self {
        let state = State::Pending { due: now };
        let mut message = Message {
            intent,
            created: now,
            state,
            history: Vec::new(),
            last_try: None,
            inbox: None,
            carried: None,
            digested_into: None,
        };
        if let Some((why, until)) = message.postponement().filter(|(_, until)| now < *until) {
            message.wait(now, why, until);
        }
        message
    }

    /// What its own rule says it must wait for, and until when.
    pub fn postponement(&self) -> Option<(Why, Time)> {
        let terms = &self.intent.terms;
        let why = match terms.digest {
            Some(_) => Reason::Digest.because("its digest's window is open"),
            None => Reason::Delay.because("its rule sends it later"),
        };
        terms.not_before.map(|until| (why, until))
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn history(&self) -> &[Entry] {
        &self.history
    }

    pub fn attempts(&self) -> Vec<Attempt<'_>> {
        history::attempts(&self.history)
    }

    /// How many had started before the step at this index of the history.
    pub fn attempts_before(&self, index: usize) -> usize {
        history::attempts(&self.history[..index]).len()
    }

    pub fn recipient(&self) -> String {
        self.intent.to.identity(self.intent.channel).unwrap_or_default()
    }

    /// The same on every channel, where [`Self::recipient`] may be each channel's address.
    pub fn person(&self) -> String {
        self.intent.to.identity(Channel::Inbox).unwrap_or_default()
    }

    pub fn status(&self) -> Status {
        match self.state {
            State::Pending { .. } => Status::Pending,
            State::Sending { .. } => Status::Sending,
            State::Ended(status) => status,
        }
    }

    pub fn why(&self) -> Option<&Why> {
        let is_a_change = |entry: &&Entry| {
            !matches!(
                entry.step,
                Step::Read | Step::Archived | Step::Heard { .. } | Step::TooLate(_)
            )
        };
        match &self.history.iter().rfind(is_a_change)?.step {
            Step::Wait(why) | Step::End(_, Some(why)) => Some(why),
            _ => None,
        }
    }

    pub fn changed_at(&self) -> Time {
        self.history.last().map_or(self.created, |entry| entry.at)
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
            status: reply.status(),
            millis: now.since(at).as_millis() as u64,
            detail: reply.detail().map(|detail| shorten(detail, history::MAX_DETAIL)),
            free: matches!(reply, Reply::Throttled(_) | Reply::Unwilling(_)),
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
            Reply::Throttled(error) | Reply::Unwilling(error) if self.last_try.is_some() => {
                self.end(at, Status::Failed, Reason::RetriesExhausted.because(error));
            }
            Reply::Throttled(error) => {
                let until = now + (SECOND * 5).mul_f64(1.0 + jitter);
                self.hold(at, Reason::Throttled.because(error), until, jitter);
            }
            Reply::Unwilling(error) => {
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

    /// Puts the message off, at no cost to its schedule.
    pub fn wait(&mut self, at: Time, why: Why, until: Time) {
        if self.why().is_none_or(|current| current.reason != why.reason) {
            self.note(at, Step::Wait(why));
        }
        // It should be seen to have expired when it does.
        self.state = State::Pending { due: until.min(self.intent.terms.expires.unwrap_or(until)) };
    }

    /// Waits for an unwilling provider: ever longer, and not for ever.
    pub fn hold(&mut self, at: Time, why: Why, until: Time, jitter: f64) {
        let since = self.waiting_since(&[Reason::BreakerOpen, Reason::Throttled]).unwrap_or(at);
        let held = at.since(since);
        if held >= MAX_HOLD {
            return self.end(at, Status::Failed, Reason::HeldTooLong.because(why.detail));
        }
        let until = until.max(at + (held / 2).min(HOUR).mul_f64(1.0 - jitter / 2.0));
        self.wait(at, why, until.min(since + MAX_HOLD));
    }

    /// When the message first waited for one of `reasons`, since an operator last reopened or paused it.
    pub fn waiting_since(&self, reasons: &[Reason]) -> Option<Time> {
        let round = self.this_round();
        let is_pause =
            |entry: &Entry| matches!(&entry.step, Step::Wait(why) if why.reason == Reason::Paused);
        round[round.iter().rposition(is_pause).unwrap_or(0)..].iter().find_map(|entry| match &entry
            .step
        {
            Step::Wait(why) if reasons.contains(&why.reason) => Some(entry.at),
            _ => None,
        })
    }

    /// Moves a waiting message's due time.
    pub fn wake(&mut self, at: Time) {
        if let State::Pending { due } = &mut self.state {
            *due = at;
        }
    }

    /// Ends the message unsent. One that was sent before a forced retry stays sent.
    pub fn end(&mut self, at: Time, status: Status, why: Why) {
        let status = if self.last_try == Some(Status::Sent) { Status::Sent } else { status };
        self.close(at, status, Some(why));
    }

    /// Makes the message due now, at an operator's request.
    pub fn retry(&mut self, now: Time, by: &str, retry: Retry) -> Result<(), RetryRefused> {
        let from = self.status();
        match from {
            Status::Sending => return Err(RetryRefused::UnderWay),
            Status::Sent if self.inbox.is_some() => return Err(RetryRefused::InInbox),
            Status::Sent if retry != (Retry::Once { force: true }) => {
                return Err(RetryRefused::Sent);
            }
            _ if self.digested_into.is_some() => return Err(RetryRefused::Digested),
            _ if self.history.len() >= MAX_HISTORY => return Err(RetryRefused::TooOften),
            Status::Pending => {}
            _ => self.last_try = (retry != Retry::Afresh).then_some(from),
        }
        self.note(now, Step::Retry { by: by.to_owned(), from });
        self.state = State::Pending { due: now };
        Ok(())
    }

    fn doubt(&mut self, at: Time, now: Time, error: &str, schedule: &[Period], jitter: f64) {
        if self.intent.at_most_once {
            self.end(at, Status::Failed, Reason::UnknownResult.because(error));
        } else {
            self.back_off(at, (now, now), error, schedule, jitter);
        }
    }

    fn back_off(
        &mut self,
        at: Time,
        (now, not_before): (Time, Time),
        error: &str,
        schedule: &[Period],
        jitter: f64,
    ) {
        let charged = |entry: &&Entry| matches!(&entry.step, Step::Result(result) if !result.free);
        let spent = self.this_round().iter().filter(charged).count();
        let is_next_channels_turn =
            !self.intent.terms.wakes.is_empty() && spent == ATTEMPTS_BEFORE_FALLBACK;
        match schedule.get(spent - 1).filter(|_| self.last_try.is_none() && !is_next_channels_turn)
        {
            Some(Period(wait)) => {
                let due = (now + wait.mul_f64(1.0 + 0.2 * jitter)).max(not_before);
                self.wait(at, Reason::Retry.because(error), due);
            }
            None => self.end(at, Status::Failed, Reason::RetriesExhausted.because(error)),
        }
    }

    fn close(&mut self, at: Time, status: Status, why: Option<Why>) {
        self.note(at, Step::End(status, why));
        self.state = State::Ended(status);
        self.last_try = None;
    }

    /// The history since the message last ended.
    fn this_round(&self) -> &[Entry] {
        let ended = self.history.iter().rposition(|entry| matches!(entry.step, Step::End(..)));
        &self.history[ended.map_or(0, |index| index + 1)..]
    }

    /// Workers' clocks differ, but a history never runs backwards.
    fn note(&mut self, at: Time, step: Step) {
        self.history.push(Entry { at: at.max(self.changed_at()), step });
    }
}
