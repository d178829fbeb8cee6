//! The history of a record: everything that has happened to it, in order.
//!
//! A history only grows, so a position in it names an entry for good. That is change gives outcomes
//! stable ids and lets counters ignore repeats.

use crate::{
    action::Action,
    dead_letter::{DeadLetter, Handled, Handling},
    event::EventMeta,
    id::Hash,
    message::{Explanation, Message, Step},
    record::{Ledger, Record},
    time::Time,
};

pub struct HistoryEntry<'a> {
    pub at: Time,
    pub event: Option<&'a EventMeta>,
    pub change: Change<'a>,
}

pub enum Change<'a> {
    Received(&'a Ledger),
    Created(&'a Message),
    /// The step at this index of the message's history.
    Step(&'a Message, usize, &'a Step),
    DeadLettered(&'a DeadLetter),
    Handled(&'a DeadLetter, usize, &'a Handling),
    Acted(&'a Action),
}

/// An entry in words.
pub struct Description<'a> {
    pub action: String,
    pub detail: Option<String>,
    /// The id of the key that asked for it.
    pub by: Option<&'a str>,
}

impl<'a> HistoryEntry<'a> {
    pub fn message(&self) -> Option<&'a Message> {
        match self.change {
            Change::Created(message) | Change::Step(message, ..) => Some(message),
            _ => None,
        }
    }

    pub fn tenant(&self) -> Option<&'a str> {
        match self.change {
            Change::DeadLettered(letter) | Change::Handled(letter, ..) => letter.tenant(),
            Change::Acted(action) => action.tenant.as_deref(),
            _ => self.event.map(|event| event.tenant.as_str()),
        }
    }

    pub fn describe(&self) -> Description<'a> {
        let described =
            |action: &str, detail| Description { action: action.to_owned(), detail, by: None };
        match self.change {
            Change::Received(ledger) => {
                described("event.received", ledger.why_nobody().filter(|_| ledger.groups == 0))
            }
            Change::Created(message) => {
                described("message.created", Some(format!("by rule `{}`", message.spec.rule)))
            }
            Change::Step(_, _, step) => match step {
                Step::Start(provider) => described("attempt.started", Some(provider.clone())),
                Step::Result(result) => {
                    described(&format!("attempt.{}", result.status), result.detail.clone())
                }
                Step::Wait(why) => described("message.waiting", Some(why.to_string())),
                Step::End(status, why) => described(
                    &format!("message.{status}"),
                    why.as_ref().map(Explanation::to_string),
                ),
                Step::Retry { by, .. } => {
                    Description { by: Some(by), ..described("message.retried", None) }
                }
                Step::Read => described("message.read", None),
                Step::Archived => described("message.archived", None),
                Step::Feedback { report, .. } => {
                    described("message.feedback", Some(report.clone()))
                }
                Step::TooLate(why) => described("message.cancel_too_late", Some(why.to_string())),
            },
            Change::DeadLettered(letter) => {
                described("dead_letter.created", Some(letter.refusal.to_string()))
            }
            Change::Handled(_, _, handling) => Description {
                by: Some(&handling.by),
                ..match &handling.result {
                    Handled::Corrected => described("dead_letter.corrected", None),
                    Handled::Replayed => described("dead_letter.replayed", None),
                    Handled::Discarded => described("dead_letter.discarded", None),
                    Handled::RefusedAgain(why) => {
                        described("dead_letter.refused", Some(why.to_string()))
                    }
                }
            },
            Change::Acted(action) => Description {
                by: Some(&action.by),
                ..described(&format!("operator.{}", action.name), Some(action.detail.clone()))
            },
        }
    }

    /// The same each time this entry is seen, and different for every other.
    pub fn id(&self) -> Hash {
        let (subject, position) = match self.change {
            Change::Received(_) => {
                (self.event.map(|event| event.identity().hash.hex(16)).unwrap_or_default(), 0)
            }
            Change::Created(message) => (message.spec.id.to_string(), 0),
            Change::Step(message, index, _) => (message.spec.id.to_string(), index + 1),
            Change::DeadLettered(letter) => (letter.id.to_string(), 0),
            Change::Handled(letter, index, _) => (letter.id.to_string(), index + 1),
            Change::Acted(action) => (action.id.to_string(), 0),
        };
        Hash::of(&[&subject, &position.to_string(), &self.at.0.to_string()])
    }
}

impl Record {
    pub fn history(&self) -> Vec<HistoryEntry<'_>> {
        let entry = |at, change| HistoryEntry { at, event: Some(&self.event), change };
        let mut history = Vec::new();
        if let Some(ledger) = &self.ledger {
            history.push(entry(ledger.received, Change::Received(ledger)));
        }
        if let Some(message) = &self.message {
            history.push(entry(message.created, Change::Created(message)));
            for (index, timed) in message.steps().iter().enumerate() {
                history.push(entry(timed.at, Change::Step(message, index, &timed.step)));
            }
        }
        history
    }
}

impl DeadLetter {
    pub fn history(&self) -> Vec<HistoryEntry<'_>> {
        let entry = |at, change| HistoryEntry { at, event: self.event.as_ref(), change };
        let mut history = vec![entry(self.at, Change::DeadLettered(self))];
        for (index, handling) in self.handlings.iter().enumerate() {
            history.push(entry(handling.at, Change::Handled(self, index, handling)));
        }
        history
    }
}

impl Action {
    pub fn history(&self) -> Vec<HistoryEntry<'_>> {
        vec![HistoryEntry { at: self.at, event: None, change: Change::Acted(self) }]
    }
}
