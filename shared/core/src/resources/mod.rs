//! What the services of one function instance share.

mod cache;
mod pauses;
mod payloads;
mod secrets;
mod signing;
mod tenants;

use std::sync::Arc;

pub(crate) use cache::Cache;
pub(crate) use pauses::{PAUSE_NOTICE, RecentPauses};
pub use payloads::Payloads;
pub use secrets::SecretCache;
pub use signing::Signing;
pub use tenants::Tenants;
use tocsin_catalog::Catalog;
use tocsin_domain::{secrets::Secrets, time::Clock};
use tocsin_store::Store;

/// Where an instance runs.
pub struct Config {
    pub store: Store,
    pub clock: Arc<dyn Clock>,
    pub secrets: Arc<dyn Secrets>,
    /// Of its API, for links in emails.
    pub url: String,
}

pub struct Resources {
    pub catalog: Arc<Catalog>,
    pub clock: Arc<dyn Clock>,
    pub url: String,
    pub tenants: Arc<Tenants>,
    pub payloads: Arc<Payloads>,
    pub secrets: Arc<SecretCache>,
    pub signing: Arc<Signing>,
    pub(crate) recent_pauses: Arc<RecentPauses>,
    pub(crate) store: Store,
}

impl Resources {
    pub fn new(catalog: Arc<Catalog>, Config { store, clock, secrets, url }: Config) -> Self {
        Resources {
            tenants: Arc::new(Tenants::new(store.tenants.clone(), &clock)),
            payloads: Arc::new(Payloads::new(store.records.clone(), catalog.clone(), &clock)),
            secrets: Arc::new(SecretCache::new(secrets, &clock)),
            signing: Arc::new(Signing::new(store.signing.clone(), &clock)),
            recent_pauses: Arc::new(RecentPauses::new(store.pauses.clone(), &clock)),
            catalog,
            clock,
            url,
            store,
        }
    }
}
