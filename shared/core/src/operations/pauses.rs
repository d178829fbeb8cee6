//! Pausing and resuming. A paused message waits like any other, and a job wakes it on resuming.

use std::sync::Arc;

use tocsin_domain::{
    job::{Job, MAX_RATE, Work},
    pause::{Pause, PauseScope},
    scope::TenantScope,
    time::{Clock, SECOND},
};
use tocsin_store::{PauseStore, Result};

use super::Jobs;
use crate::{
    Resources,
    resources::{PAUSE_NOTICE, RecentPauses},
};

pub struct Pauses {
    store: PauseStore,
    jobs: Jobs,
    recent_pauses: Arc<RecentPauses>,
    clock: Arc<dyn Clock>,
}

impl Pauses {
    pub fn new(resources: &Resources) -> Self {
        Pauses {
            store: resources.store.pauses.clone(),
            jobs: Jobs::new(resources),
            recent_pauses: resources.recent_pauses.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Those that hold back any message within `scope`.
    pub async fn affecting(&self, scope: &TenantScope) -> Result<Vec<Pause>> {
        self.store.affecting(scope).await
    }

    /// The one with exactly this scope.
    pub async fn find(&self, scope: &PauseScope) -> Result<Option<Pause>> {
        let pauses = self.store.made_for(&scope.tenants).await?;
        Ok(pauses.list.into_iter().find(|pause| pause.scope == *scope))
    }

    /// Answers the pause that holds, which may be an earlier one. `None` if there is no room for it.
    pub async fn pause(&self, pause: Pause) -> Result<Option<Pause>> {
        self.store.add(&pause).await.inspect(|_| self.recent_pauses.forget(&pause.scope.tenants))
    }

    pub async fn resume(&self, scope: PauseScope, by: &str) -> Result<Job> {
        self.store.lift(&scope).await?;
        self.recent_pauses.forget(&scope.tenants);
        // It starts when no instance can still be putting messages off.
        let due = self.clock.now() + PAUSE_NOTICE + SECOND * 2;
        let job = Job::new(Work::Resume(scope), by, MAX_RATE, self.clock.now(), due);
        Ok(self.jobs.add(job).await?.into_value())
    }
}
