//! Tenants' settings, which most sends read.

use std::sync::Arc;

use tocsin_domain::{
    tenant::Tenant,
    time::{Clock, SECOND},
};
use tocsin_store::{Result, TenantStore};

use super::Cache;

pub struct Tenants {
    store: TenantStore,
    cache: Cache<Tenant>,
}

impl Tenants {
    pub(super) fn new(store: TenantStore, clock: &Arc<dyn Clock>) -> Self {
        Tenants { store, cache: Cache::new(clock, SECOND * 5, 1000) }
    }

    /// Another instance notices a change within seconds.
    pub async fn recent(&self, id: &str) -> Result<Arc<Tenant>> {
        self.cache.get(id, self.store.settings(id)).await
    }

    pub async fn current(&self, id: &str) -> Result<Tenant> {
        self.store.settings(id).await
    }

    pub async fn put(&self, id: &str, settings: Tenant) -> Result<()> {
        self.store.put(id, settings).await.inspect(|()| self.cache.forget(id))
    }
}
