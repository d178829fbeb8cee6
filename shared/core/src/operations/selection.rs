//! Finds what a job goes through. Its dry run, and the grouping of failures, go through the same.

use std::sync::Arc;

use tocsin_domain::{
    job::Work,
    message::Reason,
    page::{Page, PageRequest},
    pause::PauseScope,
    record::Record,
    scope::TenantScope,
    time::{Clock, SECOND, Time},
};
use tocsin_store::{
    AnyItem, DeadLetterStore, PauseStore, RecordStore, Result, Stored, TimelineStore,
};

use crate::Resources;

pub(super) struct Selector {
    records: RecordStore,
    dead_letters: DeadLetterStore,
    pauses: PauseStore,
    timeline: TimelineStore,
    clock: Arc<dyn Clock>,
}

impl Selector {
    pub fn new(resources: &Resources) -> Self {
        Selector {
            records: resources.store.records.clone(),
            dead_letters: resources.store.dead_letters.clone(),
            pauses: resources.store.pauses.clone(),
            timeline: resources.store.timeline.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Records or dead letters, as `work` has them.
    pub async fn page(&self, work: &Work, request: PageRequest<'_>) -> Result<Page<AnyItem>> {
        Ok(match work {
            Work::Retry(filter) => self.records.messages(filter, request).await?.map(Into::into),
            Work::Replay { letters, .. } | Work::Discard(letters) => {
                self.dead_letters.list(letters, request).await?.map(Into::into)
            }
            Work::Resume(scope) => self.held(scope, request).await?.map(Into::into),
            Work::Purge { scope, until } => self.purgeable(scope, *until, request).await?,
        })
    }

    /// The messages in `scope` that were put off for a pause, and are not due anyway. One that another
    /// pause holds would only be put off again, to where the job would meet it again.
    async fn held(
        &self,
        scope: &PauseScope,
        request: PageRequest<'_>,
    ) -> Result<Page<Stored<Record>>> {
        let others = self.pauses.affecting(&scope.tenants).await?;
        let is_held = |record: &Record| {
            let why = record.message.as_ref().and_then(|message| message.why());
            why.is_some_and(|why| why.reason == Reason::Paused)
                && scope.covers(record)
                && !others.iter().any(|other| other.scope.covers(record))
        };
        self.records.due_from(&scope.tenants, self.clock.now() + SECOND, request, is_held).await
    }

    /// Events that arrived by `until`, and dead letters that were closed by then.
    async fn purgeable(
        &self,
        scope: &TenantScope,
        until: Time,
        request: PageRequest<'_>,
    ) -> Result<Page<AnyItem>> {
        let is_purgeable = |item: &AnyItem| match item {
            AnyItem::Record(it) => it.ledger.is_some() && !(it.is_purged() && it.is_whole()),
            AnyItem::DeadLetter(it) => it.closed_at().is_some_and(|closed| closed <= until),
            _ => false,
        };
        self.timeline.inputs(scope, until, request, is_purgeable).await
    }
}
