//! The secrets that sign recipients' tokens and calls to webhooks. All derive from one.

use std::{sync::Arc, time::Duration};

use tocsin_domain::{
    address::Address,
    id::Hash,
    signing::SigningSecret,
    time::{Clock, MINUTE, SECOND},
    token::RecipientToken,
};
use tocsin_store::{Result, Rotation, SigningStore};

use super::Cache;

pub struct Signing {
    store: SigningStore,
    clock: Arc<dyn Clock>,
    root: Cache<SigningSecret>,
    rotations: Cache<Rotation>,
}

fn endpoint_of(tenant: &str, url: &Address) -> String {
    Hash::of(&[tenant, url.expose()]).hex(16)
}

impl Signing {
    pub(super) fn new(store: SigningStore, clock: &Arc<dyn Clock>) -> Self {
        Signing {
            store,
            clock: clock.clone(),
            root: Cache::new(clock, MINUTE, 1),
            rotations: Cache::new(clock, SECOND * 5, 1000),
        }
    }

    pub async fn sign(&self, token: &RecipientToken) -> Result<String> {
        Ok(token.sign(&*self.root().await?))
    }

    pub async fn verify(&self, token: &str) -> Result<Option<RecipientToken>> {
        Ok(RecipientToken::verify(token, &*self.root().await?))
    }

    /// The secrets that sign a tenant's calls to one URL, newest first. Each URL has its own, so that
    /// no receiver can forge a call to another.
    pub async fn webhook_secrets(&self, tenant: &str, url: &Address) -> Result<Vec<SigningSecret>> {
        let endpoint = endpoint_of(tenant, url);
        let rotation = self.rotations.get(&endpoint, self.store.rotation(&endpoint));
        let (root, rotation) = tokio::try_join!(self.root(), rotation)?;
        let before =
            rotation.generation.checked_sub(1).filter(|_| self.clock.now() < rotation.overlap);
        let secret = |generation: u32| {
            root.derive(tenant).derive(url.expose()).derive(&generation.to_string())
        };
        Ok([rotation.generation].into_iter().chain(before).map(secret).collect())
    }

    pub async fn rotate_webhook_secret(
        &self,
        tenant: &str,
        url: &Address,
        overlap: Duration,
    ) -> Result<()> {
        let endpoint = endpoint_of(tenant, url);
        self.store.rotate(&endpoint, self.clock.now() + overlap).await?;
        self.rotations.forget(&endpoint);
        Ok(())
    }

    async fn root(&self) -> Result<Arc<SigningSecret>> {
        self.root.get("", self.store.root_secret()).await
    }
}
