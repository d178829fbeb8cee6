//! The audit trail, and the archive of whole records.

use tocsin_domain::{
    action::Action,
    filter::AuditFilter,
    history::HistoryEntry,
    page::{Cursor, Page, PageRequest},
    scope::TenantScope,
    time::Time,
};
use tocsin_store::{AnyItem, Result, TimelineStore};

use crate::Resources;

pub struct AuditTrail {
    timeline: TimelineStore,
}

impl AuditTrail {
    pub fn new(resources: &Resources) -> Self {
        AuditTrail { timeline: resources.store.timeline.clone() }
    }

    pub async fn record(&self, action: &Action) -> Result<()> {
        self.timeline.record_action(action).await
    }

    /// Newest first, each as `describe` makes it.
    pub async fn entries<T>(
        &self,
        filter: &AuditFilter,
        request: PageRequest<'_>,
        describe: impl Fn(&HistoryEntry) -> T,
    ) -> Result<Page<T>> {
        self.timeline.audit(filter, request, describe).await
    }

    /// Records and dead letters, oldest first, each with the cursor that leads to it.
    pub async fn archive(
        &self,
        scope: &TenantScope,
        span: (Option<Time>, Option<Time>),
        request: PageRequest<'_>,
    ) -> Result<Page<(Cursor, AnyItem)>> {
        self.timeline.created(scope, span, request).await
    }
}
