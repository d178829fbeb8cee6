//! The pauses as this instance last read them.

use std::{sync::Arc, time::Duration};

use tocsin_domain::{pause::PauseList, scope::TenantScope, time::Clock};
use tocsin_store::{PauseStore, Result};

use super::Cache;

/// How long an instance goes by what it last read.
pub(crate) const PAUSE_NOTICE: Duration = Duration::from_secs(5);

pub(crate) struct RecentPauses {
    store: PauseStore,
    cache: Cache<PauseList>,
}

impl RecentPauses {
    pub(super) fn new(store: PauseStore, clock: &Arc<dyn Clock>) -> Self {
        RecentPauses { store, cache: Cache::new(clock, PAUSE_NOTICE, 1000) }
    }

    /// Those that hold for every tenant, and this one's own.
    pub async fn affecting(&self, tenant: &str) -> Result<[Arc<PauseList>; 2]> {
        let recent = async |tenants: TenantScope| {
            self.cache
                .get(tenants.tenant().unwrap_or_default(), self.store.made_for(&tenants))
                .await
        };
        tokio::try_join!(recent(TenantScope::All), recent(TenantScope::one(tenant))).map(Into::into)
    }

    pub fn forget(&self, tenants: &TenantScope) {
        self.cache.forget(tenants.tenant().unwrap_or_default());
    }
}
