//! How long a message waits, and when it has waited enough.

use std::time::Duration;

use super::{Explanation, Message, ORDER_GRACE, Reason, State, Status, Step, TimedStep, Window};
use crate::time::{HOUR, Period, Time};

/// A message gets no more if a fallback can take over, or the fallback would come a day late.
const ATTEMPTS_BEFORE_FALLBACK: usize = 3;

/// How long a message may wait for a provider that is down or has blocked the account.
pub const MAX_HOLD: Duration = Duration::from_secs(72 * 3600);

impl Message {
    /// Why it waits while `window` has not closed.
    pub fn held_by(&self, window: Window, now: Time) -> Explanation {
        if self.spec.options.digest.is_some() && window.opens <= now {
            Reason::Digest.because("its digest's window is open")
        } else if self.spec.order.is_some() && window.closes <= self.created + ORDER_GRACE {
            Reason::Delay.because("earlier events may still be on their way")
        } else {
            Reason::Delay.because("its rule sends it later")
        }
    }

    /// For a message whose timing does not depend on a zone.
    pub fn window(&self) -> Window {
        let options = &self.spec.options;
        let closes = options.not_before.unwrap_or(self.created);
        let opens = options.digest.as_ref().map(|digest| digest.opens.unwrap_or(self.created));
        Window { opens: opens.unwrap_or(closes), closes, expiry_counts_from: closes }
    }

    /// Whether the next attempt is its last, provided that a fallback can reach the recipient.
    pub fn may_give_way(&self) -> bool {
        !self.spec.options.wakes.is_empty() && self.attempts_spent() + 1 >= ATTEMPTS_BEFORE_FALLBACK
    }

    /// Puts the message off, at no cost to its schedule.
    pub fn wait(&mut self, at: Time, why: Explanation, until: Time) {
        if self.why().is_none_or(|current| current.reason != why.reason) {
            self.note(at, Step::Wait(why));
        }
        // It should be seen to have expired when it does.
        self.state = State::Pending { due: until.min(self.spec.options.expires.unwrap_or(until)) };
    }

    /// Waits for a provider that takes nothing: ever longer, and not for ever.
    pub fn hold(&mut self, at: Time, why: Explanation, until: Time, jitter: f64) {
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
        let is_pause = |entry: &TimedStep| matches!(&entry.step, Step::Wait(why) if why.reason == Reason::Paused);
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

    pub(super) fn back_off(
        &mut self,
        at: Time,
        (now, not_before): (Time, Time),
        error: &str,
        schedule: &[Period],
        jitter: f64,
    ) {
        match schedule.get(self.attempts_spent() - 1).filter(|_| self.last_try.is_none()) {
            Some(Period(wait)) => {
                let due = (now + wait.mul_f64(1.0 + 0.2 * jitter)).max(not_before);
                self.wait(at, Reason::Retry.because(error), due);
            }
            None => self.end(at, Status::Failed, Reason::RetriesExhausted.because(error)),
        }
    }

    fn attempts_spent(&self) -> usize {
        let is_charged =
            |entry: &&TimedStep| matches!(&entry.step, Step::Result(result) if !result.free);
        self.this_round().iter().filter(is_charged).count()
    }

    /// The history since the message last ended.
    fn this_round(&self) -> &[TimedStep] {
        let ended = self.steps.iter().rposition(|entry| matches!(entry.step, Step::End(..)));
        &self.steps[ended.map_or(0, |index| index + 1)..]
    }
}
