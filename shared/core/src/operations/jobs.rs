//! Runs jobs. The request that makes one takes its first step; the retrier takes the rest, called
//! by hints and the sweep as for any other waiting record.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tocsin_domain::{
    job::{Job, JobState, JobStatus, JobStep, Progress, Work},
    message::Reason,
    page::{Page, PageRequest},
    scope::TenantScope,
    time::{Clock, Time},
};
use tocsin_store::{AnyItem, DeadLetterStore, JobStore, Result, Stored};
use uuid::Uuid;

use super::{HealthMonitor, Messages, Replays, purge::Purger, selection::Selector};
use crate::{Resources, accept::Age, logging::tolerate, rosters::Rosters, send::LEASE_MARGIN};

/// How long a new job's records are counted for. One with more finds out as it goes.
const COUNTING_TIME: Duration = Duration::from_secs(8);

/// Few enough that events are replayed nearly in their order.
const AT_ONCE: usize = 10;

/// What a job did with a record or a dead letter.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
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

pub struct Jobs {
    store: JobStore,
    dead_letters: DeadLetterStore,
    selector: Selector,
    messages: Messages,
    replays: Replays,
    purger: Purger,
    rosters: Rosters,
    health: HealthMonitor,
    clock: Arc<dyn Clock>,
}

impl Jobs {
    pub fn new(resources: &Resources) -> Self {
        Jobs {
            store: resources.store.jobs.clone(),
            dead_letters: resources.store.dead_letters.clone(),
            selector: Selector::new(resources),
            messages: Messages::new(resources),
            replays: Replays::new(resources),
            purger: Purger::new(resources),
            rosters: Rosters::new(resources),
            health: HealthMonitor::new(resources),
            clock: resources.clock.clone(),
        }
    }

    pub async fn find(&self, scope: &TenantScope, id: Uuid) -> Result<Option<Stored<Job>>> {
        self.store.find(scope, id).await
    }

    /// Newest first.
    pub async fn list(&self, scope: &TenantScope, request: PageRequest<'_>) -> Result<Page<Job>> {
        self.store.list(scope, request).await
    }

    /// The latest time up to which it is safe to purge: a record whose outcomes are unpublished may
    /// be needed to rebuild them.
    pub async fn purge_limit(&self) -> Result<Time> {
        Ok(self.health.check().await?.outbox_behind.unwrap_or_default())
    }

    /// Makes a job and takes its first step, by `deadline`.
    pub async fn start(&self, work: Work, by: &str, rate: u32, deadline: Time) -> Result<Job> {
        let mut job =
            self.add(Job::new(work, by, rate, self.clock.now(), self.clock.now())).await?;
        tolerate("begin a job", self.step(&mut job, deadline).await);
        Ok(job.into_value())
    }

    pub(super) async fn add(&self, mut job: Job) -> Result<Stored<Job>> {
        if let JobState::Running { work, .. } = &job.state {
            job.matched = self.count(work).await?;
        }
        let mut job = Stored::new(job);
        self.store.update(&mut job, |_| true).await?;
        Ok(job)
    }

    /// How many records `work` would go through, as far as there is time to count.
    async fn count(&self, work: &Work) -> Result<usize> {
        let (stop, mut count, mut from) = (self.clock.now() + COUNTING_TIME, 0, None);
        loop {
            let page = self.selector.page(work, PageRequest::new(from.as_ref(), 1000)).await?;
            count += page.items.len();
            from = page.next;
            if from.is_none() || self.clock.now() >= stop {
                return Ok(count);
            }
        }
    }

    /// A step that is under way still finishes.
    pub async fn end(&self, job: &mut Stored<Job>, status: JobStatus) -> Result<()> {
        self.store.update(job, |job| job.end(self.clock.now(), status)).await
    }

    /// For a job whose hint the work queue gave up on.
    pub(crate) async fn fail_if_due(&self, job: &mut Stored<Job>) -> Result<()> {
        if job.is_due(self.clock.now()) { self.end(job, JobStatus::Failed).await } else { Ok(()) }
    }

    pub(crate) async fn step(&self, job: &mut Stored<Job>, deadline: Time) -> Result<()> {
        if !job.is_due(self.clock.now()) {
            return Ok(());
        }
        let step = job.begin(self.clock.now(), deadline + LEASE_MARGIN);
        let (true, Some(step)) = (self.store.save_if_unchanged(job).await?.won(), step) else {
            return Ok(());
        };
        let progress = self.take_step(&step, &job.by, deadline - LEASE_MARGIN).await?;
        self.store.update(job, |job| job.finish(self.clock.now(), &step, &progress)).await
    }

    async fn take_step(&self, step: &JobStep, by: &str, until: Time) -> Result<Progress> {
        let request = PageRequest::new(step.from.as_ref(), step.size);
        let Page { items, next } = self.selector.page(&step.work, request).await?;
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

    async fn apply(&self, work: &Work, item: AnyItem, by: &str, stop: Time) -> Result<Effect> {
        if self.clock.now() >= stop {
            return Ok(Effect::Unfinished);
        }
        Ok(match (work, item) {
            (Work::Purge { until, .. }, AnyItem::Record(ledger)) => {
                match self.purger.purge(*ledger, *until, stop).await? {
                    false if self.clock.now() >= stop => Effect::Unfinished,
                    is_purged => is_purged.into(),
                }
            }
            (Work::Purge { .. }, AnyItem::DeadLetter(letter)) => {
                self.dead_letters.delete_with_chunks_if_unchanged(&letter).await?.into()
            }
            (Work::Resume(_), AnyItem::Record(mut record)) => {
                self.rosters.wake(&mut record, Reason::Paused).await?;
                Effect::Changed
            }
            (Work::Retry(_), AnyItem::Record(mut record)) => {
                self.messages.reopen(&mut record, by).await?.into()
            }
            (Work::Replay { force, .. }, AnyItem::DeadLetter(mut letter)) => {
                self.replays.replay(&mut letter, by, Age::any_if(*force)).await?;
                letter.closed_at().is_some().into()
            }
            (Work::Discard(_), AnyItem::DeadLetter(mut letter)) => {
                self.replays.discard(&mut letter, by).await?;
                letter.closed_at().is_some().into()
            }
            _ => unreachable!("each kind of work selects its own items"),
        })
    }
}
