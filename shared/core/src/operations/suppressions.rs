//! The suppression list, as operators see it.

use tocsin_domain::{
    page::{Page, PageRequest},
    preferences::Suppression,
    scope::TenantScope,
};
use tocsin_store::{Result, Stored, SuppressionStore};

use crate::Resources;

pub struct Suppressions {
    store: SuppressionStore,
}

impl Suppressions {
    pub fn new(resources: &Resources) -> Self {
        Suppressions { store: resources.store.suppressions.clone() }
    }

    /// Newest first.
    pub async fn list(
        &self,
        scope: &TenantScope,
        request: PageRequest<'_>,
    ) -> Result<Page<Suppression>> {
        self.store.list(scope, request).await
    }

    /// The entry that holds for `tenant`, if it is within `scope`. It may be one for all tenants.
    pub async fn find(
        &self,
        scope: &TenantScope,
        tenant: &str,
        id: &str,
    ) -> Result<Option<Suppression>> {
        let entry = self.store.affecting(tenant, id).await?.map(Stored::into_value);
        Ok(entry.filter(|entry| scope.covers(entry.tenant.as_deref())))
    }

    pub async fn add(&self, suppression: &Suppression) -> Result<()> {
        self.store.add(suppression).await
    }

    pub async fn lift(&self, suppression: &Suppression) -> Result<()> {
        self.store.lift(suppression).await
    }
}
