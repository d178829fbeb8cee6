//! The secrets that the catalog names.

use std::sync::Arc;

use tocsin_domain::{
    secrets::{SecretError, SecretName, Secrets},
    time::{Clock, MINUTE},
};
use tocsin_store::Result;

use super::Cache;

pub struct SecretCache {
    secrets: Arc<dyn Secrets>,
    cache: Cache<String>,
}

impl SecretCache {
    pub(super) fn new(secrets: Arc<dyn Secrets>, clock: &Arc<dyn Clock>) -> Self {
        SecretCache { secrets, cache: Cache::new(clock, MINUTE, 100) }
    }

    /// A change to it takes effect within a minute.
    pub async fn get(&self, name: &SecretName) -> Result<Arc<String>, SecretError> {
        self.cache.get(name.as_str(), self.secrets.get(name)).await
    }
}
