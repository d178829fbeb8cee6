//! A job: a repair that goes through many records, a step at a time. Nothing here does I/O.
//!
//! A step is taken under a lease and ends by moving the cursor. Whatever a job does to a record is
//! harmless to repeat, so a step that is cut short is simply taken again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    action::recipient_in_words,
    filter::{DeadLetterFilter, MessageFilter},
    id::random_bytes,
    page::Cursor,
    pause::PauseScope,
    scope::TenantScope,
    time::{SECOND, Time},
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
        letters: DeadLetterFilter,
        force: bool,
    },
    Discard(DeadLetterFilter),
    /// Wakes the messages that a pause was holding.
    Resume(PauseScope),
    Purge {
        #[serde(rename = "tenant")]
        scope: TenantScope,
        until: Time,
    },
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobKind {
    Retry,
    Replay,
    Discard,
    Resume,
    Purge,
}

impl Work {
    pub fn kind(&self) -> JobKind {
        match self {
            Work::Retry(_) => JobKind::Retry,
            Work::Replay { .. } => JobKind::Replay,
            Work::Discard(_) => JobKind::Discard,
            Work::Resume(_) => JobKind::Resume,
            Work::Purge { .. } => JobKind::Purge,
        }
    }

    pub fn scope(&self) -> &TenantScope {
        match self {
            Work::Retry(MessageFilter { scope, .. })
            | Work::Replay { letters: DeadLetterFilter { scope, .. }, .. }
            | Work::Discard(DeadLetterFilter { scope, .. })
            | Work::Resume(PauseScope { tenants: scope, .. })
            | Work::Purge { scope, .. } => scope,
        }
    }

    /// What it goes through, in words and without an address.
    pub fn selection(&self) -> String {
        let named =
            |what: &str, name: &Option<String>| Some(format!("{what} `{}`", name.as_ref()?));
        let time = |what: &str, time: Option<Time>| Some(format!("{what} {}", time?));
        let (records, parts) = match self {
            Work::Resume(scope) => return scope.to_string(),
            Work::Purge { until, .. } => ("finished records", vec![time("until", Some(*until))]),
            Work::Retry(messages) => {
                let parts = vec![
                    named("event", &messages.event_id),
                    messages.recipient.as_deref().map(recipient_in_words),
                    named("type", &messages.kind),
                    named("channel", &messages.channel.map(|it| it.to_string())),
                    named("reason", &messages.reason.map(|it| it.to_string())),
                    time("since", messages.since),
                    time("until", messages.until),
                ];
                ("failed messages", parts)
            }
            Work::Replay { letters, .. } | Work::Discard(letters) => {
                let is_forced = matches!(self, Work::Replay { force: true, .. });
                let parts = vec![
                    is_forced.then(|| "however old".to_owned()),
                    letters.ids.as_ref().map(|ids| format!("{} by id", ids.len())),
                    named("type", &letters.kind),
                    named("reason", &letters.reason.map(|it| it.to_string())),
                    time("since", letters.since),
                    time("until", letters.until),
                ];
                ("dead letters", parts)
            }
        };
        parts.into_iter().flatten().fold(records.to_owned(), |text, part| text + ", " + &part)
    }

    /// Leaves out what fails from now on, which may be the job's own doing.
    fn bounded(mut self, now: Time) -> Work {
        if let Work::Retry(MessageFilter { until, .. })
        | Work::Replay { letters: DeadLetterFilter { until, .. }, .. }
        | Work::Discard(DeadLetterFilter { until, .. }) = &mut self
        {
            *until = Some(until.map_or(now, |until| until.min(now)));
        }
        self
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum JobStatus {
    Running,
    Done,
    Cancelled,
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub id: Uuid,
    pub kind: JobKind,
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
    pub state: JobState,
    lease: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Running { work: Box<Work>, cursor: Option<Cursor>, due: Time, tries: u32 },
    Ended(JobStatus, Time),
}

/// One step, as the holder of its lease sees it.
pub struct JobStep {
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
            tenant: work.scope().clone().into(),
            by: by.to_owned(),
            rate,
            created: now,
            matched: 0,
            done: 0,
            changed: 0,
            state: JobState::Running {
                work: Box::new(work.bounded(now)),
                cursor: None,
                due,
                tries: 0,
            },
            lease: None,
        }
    }

    pub fn status(&self) -> JobStatus {
        match self.state {
            JobState::Running { .. } => JobStatus::Running,
            JobState::Ended(status, _) => status,
        }
    }

    pub fn ended_at(&self) -> Option<Time> {
        match self.state {
            JobState::Running { .. } => None,
            JobState::Ended(_, at) => Some(at),
        }
    }

    /// When a worker next has something to do: take a step, or take one over.
    pub fn next_due(&self) -> Option<Time> {
        match self.state {
            JobState::Running { due, .. } => self.lease.or(Some(due)),
            JobState::Ended(..) => None,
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
    pub fn begin(&mut self, now: Time, lease: Time) -> Option<JobStep> {
        let JobState::Running { work, cursor, due, tries } = &mut self.state else { return None };
        if *tries == MAX_TRIES {
            self.end(now, JobStatus::Failed);
            return None;
        }
        *tries += 1;
        self.lease = Some(lease);
        Some(JobStep {
            work: (**work).clone(),
            from: cursor.clone(),
            size: ((self.rate * STEP_TIME.as_secs() as u32) as usize).min(MAX_STEP),
            is_lenient: *tries > STRICT_TRIES,
            began: now.max(*due),
            lease,
        })
    }

    /// Records a step, even if the job was cancelled during it. False if the lease has passed on.
    pub fn finish(&mut self, now: Time, step: &JobStep, progress: &Progress) -> bool {
        if self.lease.take_if(|lease| *lease == step.lease).is_none() {
            return false;
        }
        self.done += progress.done;
        self.changed += progress.changed;
        self.matched = self.matched.max(self.done);
        match (&mut self.state, &progress.next) {
            (JobState::Running { due, .. }, _) if progress.must_repeat => {
                *due = now + PAUSE_AFTER_FAULT
            }
            (JobState::Running { cursor, due, tries, .. }, Some(next)) => {
                *cursor = Some(next.clone());
                *tries = 0;
                *due = step.began + SECOND * progress.done as u32 / self.rate;
            }
            _ => _ = self.end(now, JobStatus::Done),
        }
        true
    }

    /// False if it had ended. The filter goes, since it may name an address.
    pub fn end(&mut self, now: Time, status: JobStatus) -> bool {
        let is_running = self.status() == JobStatus::Running;
        if is_running {
            self.state = JobState::Ended(status, now);
        }
        is_running
    }
}
