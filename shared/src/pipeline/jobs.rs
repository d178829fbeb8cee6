//! Runs jobs. The request that makes one takes its first step; the retrier takes the rest, called
//! by hints and the sweep as for any other waiting record.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::{LEASE_MARGIN, Pipeline, tolerate};
use crate::{
    clock::Time,
    dead_letter::{self, DeadLetter},
    event::Record,
    filter::sees,
    job::{Job, Progress, State, Status, Step, Work},
    message::Reason,
    store::{Cursor, Hit, Key, List, Page, Result, Row, Stored, Walk},
};

/// How long a new job's records are counted for. One with more finds out as it goes.
const COUNTING_TIME: Duration = Duration::from_secs(8);

/// Few enough that events are replayed nearly in their order.
const AT_ONCE: usize = 10;

/// One of the things that a job goes through.
pub(super) enum Subject {
    Record(Box<Stored<Record>>),
    Letter(Box<Stored<DeadLetter>>),
}

impl From<Stored<Record>> for Subject {
    fn from(record: Stored<Record>) -> Self {
        Subject::Record(Box::new(record))
    }
}

impl From<Stored<DeadLetter>> for Subject {
    fn from(letter: Stored<DeadLetter>) -> Self {
        Subject::Letter(Box::new(letter))
    }
}

/// What a job did with a subject.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Changed,
    Unchanged,
    /// Time ran out partway, so the step must be taken again.
    Unfinished,
}

impl From<bool> for Effect {
    fn from(is_changed: bool) -> Self {
        if is_changed { Effect::Changed } else { Effect::Unchanged }
    }
}

impl Pipeline {
    /// Makes a job and takes its first step, by `deadline`.
    pub async fn start_job(&self, work: Work, by: &str, rate: u32, deadline: Time) -> Result<Job> {
        let mut job = self.enter_job(Job::new(work, by, rate, self.now(), self.now())).await?;
        tolerate("begin a job", self.step_job(&mut job, deadline).await);
        Ok(job.into_value())
    }

    pub(super) async fn enter_job(&self, mut job: Job) -> Result<Stored<Job>> {
        if let State::Running { work, .. } = &job.state {
            job.matched = self.count(work).await?;
        }
        let mut job = Stored::new(job);
        self.table.update(&mut job, |_| true).await?;
        Ok(job)
    }

    /// How many records `work` would go through, as far as there is time to count.
    async fn count(&self, work: &Work) -> Result<usize> {
        let (stop, mut count, mut from) = (self.now() + COUNTING_TIME, 0, None);
        loop {
            let page = self.subjects(work, from.as_ref(), 1000).await?;
            (count, from) = (count + page.items.len(), page.next);
            if from.is_none() || self.now() >= stop {
                return Ok(count);
            }
        }
    }

    /// Newest first.
    pub async fn jobs(
        &self,
        tenant: Option<&str>,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<Job>> {
        let visible = |_: &Hit, row: &Row| {
            let job = row.decode::<Job>()?.into_value();
            Ok(sees(tenant, job.tenant.as_deref()).then_some(job))
        };
        self.table.page(Walk::newest_first([List::Jobs.feed(tenant)]), from, take, visible).await
    }

    /// A step that is under way still finishes.
    pub async fn end_job(&self, job: &mut Stored<Job>, status: Status) -> Result<()> {
        self.table.update(job, |job| job.end(self.now(), status)).await
    }

    /// For a job whose hint the work queue gave up on.
    pub(super) async fn fail_job_if_stuck(&self, key: &Key) -> Result<()> {
        match self.table.get::<Job>(key).await?.filter(|job| job.is_due(self.now())) {
            Some(mut job) => self.end_job(&mut job, Status::Failed).await,
            None => Ok(()),
        }
    }

    pub(super) async fn step_job(&self, job: &mut Stored<Job>, deadline: Time) -> Result<()> {
        if !job.is_due(self.now()) {
            return Ok(());
        }
        let step = job.begin(self.now(), deadline + LEASE_MARGIN);
        let (true, Some(step)) = (self.table.save(job).await?.won(), step) else { return Ok(()) };
        let progress = self.take_step(&step, &job.by, deadline - LEASE_MARGIN).await?;
        self.table.update(job, |job| job.finish(self.now(), &step, &progress)).await
    }

    async fn take_step(&self, step: &Step, by: &str, until: Time) -> Result<Progress> {
        let Page { items, next } = self.subjects(&step.work, step.from.as_ref(), step.size).await?;
        let each: Vec<_> =
            items.into_iter().map(|it| Box::pin(self.apply(&step.work, it, by, until))).collect();
        let mut progress = Progress { next, ..Progress::default() };
        for effect in stream::iter(each).buffered(AT_ONCE).collect::<Vec<_>>().await {
            match effect {
                Ok(Effect::Changed) => progress.changed += 1,
                Ok(Effect::Unchanged) => progress.done += 1,
                Ok(Effect::Unfinished) => progress.must_repeat = true,
                Err(error) => {
                    tolerate("go through a job's record", Err(error));
                    progress.done += 1;
                    progress.must_repeat |= !step.is_lenient;
                }
            }
        }
        if progress.must_repeat {
            // What was changed no longer matches. The rest will be met again.
            progress.done = 0;
        }
        progress.done += progress.changed;
        Ok(progress)
    }

    pub(super) async fn subjects(
        &self,
        work: &Work,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<Subject>> {
        Ok(match work {
            Work::Retry(messages) => self.messages(messages, from, take).await?.map(Into::into),
            Work::Replay { letters, .. } | Work::Discard(letters) => {
                self.dead_letters(letters, from, take).await?.map(Into::into)
            }
            Work::Resume(scope) => self.held(scope, from, take).await?.map(Into::into),
            Work::Purge { tenant, until } => {
                self.purgeable(tenant.as_deref(), *until, from, take).await?
            }
        })
    }

    async fn apply(&self, work: &Work, subject: Subject, by: &str, stop: Time) -> Result<Effect> {
        if self.now() >= stop {
            return Ok(Effect::Unfinished);
        }
        let is_closed = |letter: &DeadLetter| letter.status() != dead_letter::Status::Open;
        Ok(match (work, subject) {
            (Work::Purge { until, .. }, Subject::Record(ledger)) => {
                self.purge_event(*ledger, *until, stop).await?
            }
            (Work::Purge { .. }, Subject::Letter(letter)) => {
                self.delete_with_chunks(&letter).await?.into()
            }
            (Work::Resume(_), Subject::Record(mut record)) => {
                self.wake(&mut record, Reason::Paused).await.map(|()| Effect::Changed)?
            }
            (Work::Retry(_), Subject::Record(mut record)) => {
                self.reopen(&mut record, by).await?.into()
            }
            (Work::Replay { force, .. }, Subject::Letter(mut letter)) => {
                self.replay(&mut letter, by, *force).await.map(|()| is_closed(&letter))?.into()
            }
            (Work::Discard(_), Subject::Letter(mut letter)) => {
                self.discard(&mut letter, by).await.map(|()| is_closed(&letter))?.into()
            }
            _ => unreachable!("each kind of work lists its own subjects"),
        })
    }
}
