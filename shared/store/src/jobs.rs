//! Jobs.

use std::time::Duration;

use tocsin_domain::{
    id::ItemKey,
    job::{Job, JobState, Work},
    message::Reason,
    page::{Page, PageRequest},
    scope::TenantScope,
    time::Time,
};
use uuid::Uuid;

use crate::{
    ItemKind, Race, Result, Stored,
    layout::{IndexKeys, List, Position},
    table::{Item, Query, Table, format},
};

impl Item for Job {
    fn key(&self) -> ItemKey {
        ItemKind::Job.alone(self.id)
    }

    fn format(&self) -> u32 {
        let reason = match &self.state {
            JobState::Running { work, .. } if let Work::Retry(filter) = &**work => filter.reason,
            _ => None,
        };
        format::second_if(matches!(reason, Some(Reason::Excluded | Reason::AlreadyRead)))
    }

    fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        self.ended_at().map(|ended| ended + retention)
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        let position = |at| Position::new(at, self.tenant.as_deref(), &self.key());
        let mut index_keys = List::Jobs.index_keys(&position(self.created));
        index_keys
            .extend(self.next_due().into_iter().flat_map(|at| List::Due.index_keys(&position(at))));
        index_keys
    }
}

#[derive(Clone)]
pub struct JobStore(pub(crate) Table);

impl JobStore {
    pub async fn find(&self, scope: &TenantScope, id: Uuid) -> Result<Option<Stored<Job>>> {
        self.0.find(scope, &ItemKind::Job.alone(id)).await
    }

    /// Newest first.
    pub async fn list(&self, scope: &TenantScope, request: PageRequest<'_>) -> Result<Page<Job>> {
        self.0.list(Query::within(scope).list(List::Jobs).newest_first(), request).await
    }

    pub async fn save_if_unchanged(&self, job: &mut Stored<Job>) -> Result<Race<Job>> {
        self.0.save(job).await
    }

    /// Applies `change` to the current job until the write wins. `change` says whether to write.
    pub async fn update(
        &self,
        job: &mut Stored<Job>,
        change: impl FnMut(&mut Job) -> bool,
    ) -> Result<()> {
        self.0.update(job, change).await
    }
}
