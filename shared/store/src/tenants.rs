//! Tenants' own settings.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    id::{Hash, ItemKey},
    tenant::Tenant,
};

use crate::{
    Result,
    table::{Item, Table},
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredTenant {
    id: String,
    settings: Tenant,
}

impl Item for StoredTenant {
    fn key(&self) -> ItemKey {
        ItemKey::new(format!("tenant#{}", Hash::of(&[&self.id]).hex(16)), "tenant")
    }
}

#[derive(Clone)]
pub struct TenantStore(pub(crate) Table);

impl TenantStore {
    /// The defaults, if none are stored.
    pub async fn settings(&self, id: &str) -> Result<Tenant> {
        let blank = StoredTenant { id: id.to_owned(), settings: Tenant::default() };
        Ok(self.0.get_or(blank).await?.into_value().settings)
    }

    pub async fn put(&self, id: &str, settings: Tenant) -> Result<()> {
        self.0.put(&StoredTenant { id: id.to_owned(), settings }).await
    }
}
