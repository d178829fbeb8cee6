//! A job: a repair that goes through many records, a step at a time. Nothing here does I/O.
//!
//! A step is taken under a lease and ends by moving the cursor. Whatever a job does to a record is
//! harmless to repeat, so a step that is cut short is simply taken again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    action::person,
    clock::{SECOND, Time},
    filter::{LetterFilter, MessageFilter},
    id::random_bytes,
    pause::Scope,
    store::Cursor,
    text::name_of,
};

/// In records a second.
pub const DEFAULT_RATE: u32 = 100;
pub const MAX_RATE: u32 = 1000;

/// A step takes this long's worth of records, and no more than `MAX_STEP`.
const STEP_TIME: Duration = Duration::from_secs(2);
const MAX_STEP: usize = 500;

/// After this many tries at one step, a record that fails is passed over; after more, the job fails.
const STRICT_TRIES: u32 = 2;
const MAX_TRIES: u32 = 10;
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(15);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Gives failed messages their whole schedule again.
    Retry(MessageFilter),
    /// `force` lets in an event that is too old to be checked for repeats.
    Replay {
        letters: LetterFilter,
        force: bool,
    },
    Discard(LetterFilter),
    /// Wakes the messages that a pause was holding.
    Resume(Scope),
    Purge {
        tenant: Option<String>,
        until: Time,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = JobKind)]
pub enum Kind {
    Retry,
    Replay,
    Discard,
    Resume,
    Purge,
}

impl Work {
    pub fn kind(&self) -> Kind {
        match self {
            Work::Retry(_) => Kind::Retry,
            Work::Replay { .. } => Kind::Replay,
            Work::Discard(_) => Kind::Discard,
            Work::Resume(_) => Kind::Resume,
            Work::Purge { .. } => Kind::Purge,
        }
    }

    pub fn tenant(&self) -> Option<&str> {
        match self {
            Work::Retry(MessageFilter { tenant, .. })
            | Work::Replay { letters: LetterFilter { tenant, .. }, .. }
            | Work::Discard(LetterFilter { tenant, .. })
            | Work::Resume(Scope { tenant, .. })
            | Work::Purge { tenant, .. } => tenant.as_deref(),
        }
    }

    /// What it goes through, in words and without an address.
    pub fn selection(&self) -> String {
        let named =
            |what: &str, name: &Option<String>| Some(format!("{what} `{}`", name.as_ref()?));
        let time = |what: &str, time: Option<Time>| Some(format!("{what} {}", time?));
        let (records, terms) = match self {
            Work::Resume(scope) => return scope.to_string(),
            Work::Purge { until, .. } => ("finished records", vec![time("until", Some(*until))]),
            Work::Retry(messages) => {
                let terms = vec![
                    named("event", &messages.event_id),
                    messages.recipient.as_deref().map(person),
                    named("type", &messages.kind),
                    named("channel", &messages.channel.map(name_of)),
                    named("reason", &messages.reason.map(name_of)),
                    time("since", messages.since),
                    time("until", messages.until),
                ];
                ("failed messages", terms)
            }
            Work::Replay { letters, .. } | Work::Discard(letters) => {
                let is_forced = matches!(self, Work::Replay { force: true, .. });
                let terms = vec![
                    is_forced.then(|| "however old".to_owned()),
                    letters.ids.as_ref().map(|ids| format!("{} by id", ids.len())),
                    named("type", &letters.kind),
                    named("reason", &letters.reason.map(name_of)),
                    time("since", letters.since),
                    time("until", letters.until),
                ];
                ("dead letters", terms)
            }
        };
        terms.into_iter().flatten().fold(records.to_owned(), |text, term| text + ", " + &term)
    }

    /// Leaves out what fails from now on, which may be the job's own doing.
    fn bounded(mut self, now: Time) -> Work {
        if let Work::Retry(MessageFilter { until, .. })
        | Work::Replay { letters: LetterFilter { until, .. }, .. }
        | Work::Discard(LetterFilter { until, .. }) = &mut self
        {
            *until = Some(until.map_or(now, |until| until.min(now)));
        }
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = JobStatus)]
pub enum Status {
    Running,
    Done,
    Cancelled,
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub id: Uuid,
    pub kind: Kind,
    pub selection: String,
    pub tenant: Option<String>,
    /// A key's id.
    pub by: String,
    pub rate: u32,
    pub created: Time,
    /// How many records it expects to go through.
    pub matched: usize,
    pub done: usize,
    /// How many of those it has changed.
    pub changed: usize,
    pub state: State,
    lease: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running { work: Box<Work>, cursor: Option<Cursor>, due: Time, tries: u32 },
    Ended(Status, Time),
}

/// One step, as the holder of its lease sees it.
pub struct Step {
    pub work: Work,
    pub from: Option<Cursor>,
    pub size: usize,
    /// Whether a record that fails is passed over.
    pub is_lenient: bool,
    began: Time,
    lease: Time,
}

/// What a step did.
#[derive(Default)]
pub struct Progress {
    pub done: usize,
    pub changed: usize,
    /// `None` at the end.
    pub next: Option<Cursor>,
    /// It ran out of time, or a record failed.
    pub must_repeat: bool,
}

impl Job {
    pub fn new(work: Work, by: &str, rate: u32, now: Time, due: Time) -> Job {
        Job {
            id: uuid::Builder::from_random_bytes(random_bytes()).into_uuid(),
            kind: work.kind(),
            selection: work.selection(),
            tenant: work.tenant().map(str::to_owned),
            by: by.to_owned(),
            rate,
            created: now,
            matched: 0,
            done: 0,
            changed: 0,
            state: State::Running {
                work: Box::new(work.bounded(now)),
                cursor: None,
                due,
                tries: 0,
            },
            lease: None,
        }
    }

    pub fn status(&self) -> Status {
        match self.state {
            State::Running { .. } => Status::Running,
            State::Ended(status, _) => status,
        }
    }

    pub fn ended_at(&self) -> Option<Time> {
        match self.state {
            State::Running { .. } => None,
            State::Ended(_, at) => Some(at),
        }
    }

    /// When a worker next has something to do: take a step, or take one over.
    pub fn next_due(&self) -> Option<Time> {
        match self.state {
            State::Running { due, .. } => self.lease.or(Some(due)),
            State::Ended(..) => None,
        }
    }

    pub fn waiting_until(&self) -> Option<Time> {
        self.next_due().filter(|_| self.lease.is_none())
    }

    /// A wait may end a moment early, as clocks differ; a lease never does.
    pub fn is_due(&self, now: Time) -> bool {
        let early = if self.lease.is_some() { Duration::ZERO } else { SECOND };
        self.next_due().is_some_and(|due| due <= now + early)
    }

    /// Takes the lease on the next step. Fails the job if that step has been tried too often.
    pub fn begin(&mut self, now: Time, lease: Time) -> Option<Step> {
        let State::Running { work, cursor, due, tries } = &mut self.state else { return None };
        if *tries == MAX_TRIES {
            self.end(now, Status::Failed);
            return None;
        }
        *tries += 1;
        self.lease = Some(lease);
        Some(Step {
            work: (**work).clone(),
            from: cursor.clone(),
            size: ((self.rate * STEP_TIME.as_secs() as u32) as usize).min(MAX_STEP),
            is_lenient: *tries > STRICT_TRIES,
            began: now.max(*due),
            lease,
        })
    }

    /// Records a step, even if the job was cancelled during it. False if the lease has passed on.
    pub fn finish(&mut self, now: Time, step: &Step, progress: &Progress) -> bool {
        if self.lease.take_if(|lease| *lease == step.lease).is_none() {
            return false;
        }
        self.done += progress.done;
        self.changed += progress.changed;
        self.matched = self.matched.max(self.done);
        match (&mut self.state, &progress.next) {
            (State::Running { due, .. }, _) if progress.must_repeat => {
                *due = now + PAUSE_AFTER_FAULT
            }
            (State::Running { cursor, due, tries, .. }, Some(next)) => {
                (*cursor, *tries) = (Some(next.clone()), 0);
                *due = step.began + SECOND * progress.done as u32 / self.rate;
            }
            _ => _ = self.end(now, Status::Done),
        }
        true
    }

    /// False if it had ended. The filter goes, since it may name an address.
    pub fn end(&mut self, now: Time, status: Status) -> bool {
        let is_running = self.status() == Status::Running;
        if is_running {
            self.state = State::Ended(status, now);
        }
        is_running
    }
}
