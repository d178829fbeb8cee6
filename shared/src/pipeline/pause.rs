//! Pausing and resuming. A paused message waits like any other, and a job wakes it on resuming.

use std::{sync::Arc, time::Duration};

use super::{Pipeline, Shift, clear::Stop};
use crate::{
    clock::{HOUR, MINUTE, SECOND},
    event::Record,
    job::{Job, MAX_RATE, Work},
    message::Reason,
    pause::{Pause, Pauses, Scope},
    store::{Cursor, Hit, List, Page, Result, Row, Stored, Walk},
};

/// How long an instance goes by what it last read.
pub(super) const NOTICE: Duration = Duration::from_secs(5);

impl Pipeline {
    pub async fn pause(&self, pause: Pause) -> Result<Option<Pause>> {
        let tenant = pause.scope.tenant.clone().unwrap_or_default();
        self.table.pause(pause).await.inspect(|_| self.pauses.forget(&tenant))
    }

    pub async fn resume(&self, scope: Scope, by: &str) -> Result<Job> {
        let mut pauses = self.table.pauses(scope.tenant.as_deref()).await?;
        let lift = |pauses: &mut Pauses| {
            pauses.list.retain(|pause| pause.scope != scope);
            true
        };
        self.table.update(&mut pauses, lift).await?;
        self.pauses.forget(scope.tenant.as_deref().unwrap_or_default());
        // It starts when no instance can still be putting messages off.
        let due = self.now() + NOTICE + SECOND * 2;
        let job = Job::new(Work::Resume(scope), by, MAX_RATE, self.now(), due);
        Ok(self.enter_job(job).await?.into_value())
    }

    /// Those that hold for `tenant` or, without one, for anybody.
    pub async fn pauses(&self, tenant: Option<&str>) -> Result<Vec<Pause>> {
        let mut all = self.table.pauses(None).await?.into_value().list;
        if tenant.is_some() {
            all.extend(self.table.pauses(tenant).await?.into_value().list);
        } else {
            let own = |_: &Hit, row: &Row| {
                let pauses = row.decode::<Pauses>()?.into_value();
                Ok(if pauses.tenant.is_some() { pauses.list } else { Vec::new() })
            };
            all.extend(self.table.gather(Walk::forwards([List::Pauses.feed(None)]), own).await?);
        }
        Ok(all)
    }

    /// Every tenant's, and this one's own.
    pub(super) async fn recent_pauses(&self, tenant: &str) -> Result<[Arc<Pauses>; 2]> {
        let recent = async |tenant: Option<&str>| {
            let load = async { self.table.pauses(tenant).await.map(Stored::into_value) };
            self.pauses.get(tenant.unwrap_or_default(), self.now(), load).await
        };
        tokio::try_join!(recent(None), recent(Some(tenant))).map(Into::into)
    }

    /// The messages in `scope` that were put off for a pause, and are not due anyway. One that another
    /// pause holds would only be put off again, to where the job would meet it again.
    pub(super) async fn held(
        &self,
        scope: &Scope,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<Stored<Record>>> {
        let due = Walk::forwards([List::Due.feed(scope.tenant.as_deref())]);
        let others = self.pauses(scope.tenant.as_deref()).await?;
        let is_held = |record: &Stored<Record>| {
            let why = record.message.as_ref().and_then(|message| message.why());
            why.is_some_and(|why| why.reason == Reason::Paused)
                && scope.covers(record)
                && !others.iter().any(|other| other.scope.covers(record))
        };
        let held = |_: &Hit, row: &Row| Ok(row.record()?.filter(is_held));
        self.table.page(due.between(Some(self.now() + SECOND), None), from, take, held).await
    }
}

impl Shift<'_> {
    pub(super) async fn respect_pauses(&self, record: &Record) -> Result<(), Stop> {
        let pauses = self.pipeline.recent_pauses(&record.event.tenant).await?;
        let mut pauses = pauses.iter().flat_map(|pauses| &pauses.list);
        let Some(pause) = pauses.find(|pause| pause.scope.covers(record)) else { return Ok(()) };
        // It looks again by itself, ever less often, in case the job misses it.
        let since = record.message().waiting_since(&[Reason::Paused]).unwrap_or(self.now());
        let until = self.now() + self.now().since(since).clamp(MINUTE * 2, HOUR);
        Err(Stop::Wait(Reason::Paused.because(format!("{} are paused", pause.scope)), until))
    }
}
