//! The trail of a record: everything that has happened to it, in order.
//!
//! A trail only grows, so a position in it names a happening for good. That is what gives outcomes
//! stable ids and lets counters ignore repeats.

use crate::{
    action::Action,
    clock::Time,
    dead_letter::{DeadLetter, Handled, Handling},
    event::{Head, Ledger, Record},
    id::Digest,
    message::{Message, Step, Why},
    text::name_of,
};

pub struct Happening<'a> {
    pub at: Time,
    pub event: Option<&'a Head>,
    pub what: What<'a>,
}

pub enum What<'a> {
    Received(&'a Ledger),
    Created(&'a Message),
    /// The step at this index of the message's history.
    Step(&'a Message, usize, &'a Step),
    DeadLettered(&'a DeadLetter),
    Handled(&'a DeadLetter, usize, &'a Handling),
    Acted(&'a Action),
}

/// A happening in words.
pub struct Told<'a> {
    pub action: String,
    pub detail: Option<String>,
    /// The id of the key that asked for it.
    pub by: Option<&'a str>,
}

impl<'a> Happening<'a> {
    pub fn message(&self) -> Option<&'a Message> {
        match self.what {
            What::Created(message) | What::Step(message, ..) => Some(message),
            _ => None,
        }
    }

    pub fn tenant(&self) -> Option<&'a str> {
        match self.what {
            What::DeadLettered(letter) | What::Handled(letter, ..) => letter.tenant(),
            What::Acted(action) => action.tenant.as_deref(),
            _ => self.event.map(|event| event.tenant.as_str()),
        }
    }

    pub fn tell(&self) -> Told<'a> {
        let told = |action: &str, detail| Told { action: action.to_owned(), detail, by: None };
        match self.what {
            What::Received(ledger) => {
                told("event.received", ledger.why_nobody().filter(|_| ledger.groups == 0))
            }
            What::Created(message) => {
                told("message.created", Some(format!("by rule `{}`", message.intent.rule)))
            }
            What::Step(_, _, step) => match step {
                Step::Start(provider) => told("attempt.started", Some(provider.clone())),
                Step::Result(result) => {
                    told(&format!("attempt.{}", name_of(result.status)), result.detail.clone())
                }
                Step::Wait(why) => told("message.waiting", Some(why.to_string())),
                Step::End(status, why) => {
                    told(&format!("message.{}", name_of(status)), why.as_ref().map(Why::to_string))
                }
                Step::Retry { by, .. } => Told { by: Some(by), ..told("message.retried", None) },
                Step::Read => told("message.read", None),
                Step::Archived => told("message.archived", None),
                Step::Heard { report, .. } => told("message.feedback", Some(report.clone())),
                Step::TooLate(why) => told("message.cancel_too_late", Some(why.to_string())),
            },
            What::DeadLettered(letter) => {
                told("dead_letter.created", Some(letter.refusal.to_string()))
            }
            What::Handled(_, _, handling) => Told {
                by: Some(&handling.by),
                ..match &handling.result {
                    Handled::Corrected => told("dead_letter.corrected", None),
                    Handled::Replayed => told("dead_letter.replayed", None),
                    Handled::Discarded => told("dead_letter.discarded", None),
                    Handled::RefusedAgain(why) => {
                        told("dead_letter.refused", Some(why.to_string()))
                    }
                }
            },
            What::Acted(action) => Told {
                by: Some(&action.by),
                ..told(&format!("operator.{}", action.name), Some(action.detail.clone()))
            },
        }
    }

    /// The same each time this happening is seen, and different for every other.
    pub fn id(&self) -> Digest {
        let (subject, position) = match self.what {
            What::Received(_) => {
                (self.event.map(|event| event.identity().digest.hex(16)).unwrap_or_default(), 0)
            }
            What::Created(message) => (message.intent.id.to_string(), 0),
            What::Step(message, index, _) => (message.intent.id.to_string(), index + 1),
            What::DeadLettered(letter) => (letter.id.to_string(), 0),
            What::Handled(letter, index, _) => (letter.id.to_string(), index + 1),
            What::Acted(action) => (action.id.to_string(), 0),
        };
        Digest::of(&[&subject, &position.to_string(), &self.at.0.to_string()])
    }
}

impl Record {
    pub fn trail(&self) -> Vec<Happening<'_>> {
        let happening = |at, what| Happening { at, event: Some(&self.event), what };
        let mut trail = Vec::new();
        if let Some(ledger) = &self.ledger {
            trail.push(happening(ledger.received, What::Received(ledger)));
        }
        if let Some(message) = &self.message {
            trail.push(happening(message.created, What::Created(message)));
            for (index, entry) in message.history().iter().enumerate() {
                trail.push(happening(entry.at, What::Step(message, index, &entry.step)));
            }
        }
        trail
    }
}

impl DeadLetter {
    pub fn trail(&self) -> Vec<Happening<'_>> {
        let happening = |at, what| Happening { at, event: self.event.as_ref(), what };
        let mut trail = vec![happening(self.at, What::DeadLettered(self))];
        for (index, handling) in self.history.iter().enumerate() {
            trail.push(happening(handling.at, What::Handled(self, index, handling)));
        }
        trail
    }
}

impl Action {
    pub fn trail(&self) -> Vec<Happening<'_>> {
        vec![Happening { at: self.at, event: None, what: What::Acted(self) }]
    }
}
