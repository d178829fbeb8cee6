//! What others do to a message: read it, archive it, cancel it, report on it, erase it.

use super::{AttemptStatus, Explanation, Message, Reason, Status, Step};
use crate::{feedback::Feedback, recipient::Audience, time::Time};

/// Where in its inbox a message is.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum InboxFolder {
    Unread,
    Read,
    Archived,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cancelled {
    InTime,
    /// It had been sent, and now says that it was cancelled too late.
    TooLate,
    /// Nothing was changed: only the worker making the attempt may write now.
    UnderWay,
    /// It had ended unsent.
    Ended,
}

impl Message {
    pub fn read_at(&self) -> Option<Time> {
        self.steps.iter().find(|entry| entry.step == Step::Read).map(|entry| entry.at)
    }

    pub fn folder(&self) -> Option<InboxFolder> {
        self.inbox.as_ref().map(|_| match (self.has(&Step::Archived), self.has(&Step::Read)) {
            (true, _) => InboxFolder::Archived,
            (_, true) => InboxFolder::Read,
            _ => InboxFolder::Unread,
        })
    }

    pub fn was_read_or_archived(&self) -> bool {
        self.has(&Step::Read) || self.has(&Step::Archived)
    }

    /// Whether it was meant to be sent, and could not be.
    pub fn missed(&self) -> bool {
        self.status() == Status::Failed || self.why().is_some_and(|why| why.reason.is_unreachable())
    }

    /// False if it was read already.
    pub fn mark_read(&mut self, now: Time) -> bool {
        self.note_once(now, Step::Read)
    }

    pub fn archive(&mut self, now: Time) -> bool {
        self.note_once(now, Step::Archived)
    }

    /// `by` is in words.
    pub fn cancel(&mut self, now: Time, by: &str) -> Cancelled {
        match self.status() {
            Status::Pending => {
                self.end(now, Status::Cancelled, self.cancelled_by(by));
                Cancelled::InTime
            }
            Status::Sending => Cancelled::UnderWay,
            Status::Sent => {
                if !self.steps.iter().any(|entry| matches!(entry.step, Step::TooLate(_))) {
                    self.note(now, Step::TooLate(Reason::Cancelled.because(format!("by {by}"))));
                }
                Cancelled::TooLate
            }
            _ => Cancelled::Ended,
        }
    }

    /// Whether an attempt may have gone out, though none is known to have.
    pub(super) fn is_in_doubt(&self) -> bool {
        let mut results = self.attempts().into_iter().filter_map(|attempt| attempt.result);
        results.any(|result| result.status == AttemptStatus::Unknown)
    }

    pub fn cancelled_by(&self, by: &str) -> Explanation {
        let doubt = if self.is_in_doubt() {
            "an attempt may have gone out before it was cancelled "
        } else {
            ""
        };
        Reason::Cancelled.because(format!("{doubt}by {by}"))
    }

    /// Notes what a provider has reported since. False if that is nothing new.
    pub fn note_feedback(&mut self, now: Time, feedback: &Feedback) -> bool {
        let report = format!("{} {}", feedback.kind, feedback.detail).trim().to_owned();
        let is_known = self.steps.iter().any(
            |entry| matches!(&entry.step, Step::Feedback { report: known, .. } if *known == report),
        );
        if is_known || self.steps.len() >= super::MAX_HISTORY {
            return false;
        }
        let overturns = feedback.is_failure && self.status() == Status::Sent;
        self.note(now, Step::Feedback { report: report.clone(), overturns });
        if overturns {
            self.close(now, Status::Failed, Some(Reason::Bounced.because(report)));
        }
        true
    }

    /// Providers' errors can quote an address, so they go too. Not for an attempt under way.
    pub fn erase(&mut self, now: Time) {
        for entry in &mut self.steps {
            match &mut entry.step {
                Step::Result(result) => result.detail = None,
                Step::Wait(why) | Step::End(_, Some(why)) => why.detail = "[erased]".to_owned(),
                _ => {}
            }
        }
        if self.status() == Status::Pending {
            self.end(
                now,
                Status::Cancelled,
                Reason::Erased.because("the recipient has been erased"),
            );
        }
        self.spec.to = Audience::Erased;
        self.readdressed = None;
        self.inbox = None;
    }

    fn has(&self, step: &Step) -> bool {
        self.steps.iter().any(|entry| entry.step == *step)
    }

    fn note_once(&mut self, now: Time, step: Step) -> bool {
        let is_new = !self.has(&step);
        if is_new {
            self.note(now, step);
        }
        is_new
    }
}
