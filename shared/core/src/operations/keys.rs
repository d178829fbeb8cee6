//! API keys and console sessions.

use std::{sync::Arc, time::Duration};

use tocsin_domain::{
    api_key::{ApiKey, KeySecret, Session},
    page::{Page, PageRequest},
    scope::TenantScope,
    time::{Clock, SECOND},
};
use tocsin_store::{KeyStore, Result, Stored};

use crate::{Resources, resources::Cache};

pub struct ApiKeys {
    store: KeyStore,
    clock: Arc<dyn Clock>,
    cache: Cache<Option<ApiKey>>,
}

impl ApiKeys {
    pub fn new(resources: &Resources) -> Self {
        ApiKeys {
            store: resources.store.keys.clone(),
            clock: resources.clock.clone(),
            cache: Cache::new(&resources.clock, SECOND * 5, 1000),
        }
    }

    /// The live key that `secret` opens.
    pub async fn authenticate(&self, secret: &KeySecret) -> Result<Option<ApiKey>> {
        Ok(self.live(&secret.id()).await?.filter(|key| key.opens_with(secret)))
    }

    /// The session that `secret` opens, and its key, if both are live.
    pub async fn session(&self, secret: &KeySecret) -> Result<Option<(Session, ApiKey)>> {
        match self.store.session(secret).await?.filter(|session| self.clock.now() < session.until) {
            Some(session) => Ok(self.live(&session.key).await?.map(|key| (session, key))),
            None => Ok(None),
        }
    }

    pub async fn start_session(
        &self,
        key: &ApiKey,
        lifetime: Duration,
    ) -> Result<(KeySecret, Session)> {
        let secret = KeySecret::generate();
        let session = Session::new(&secret, key, self.clock.now() + lifetime);
        self.store.start_session(&session).await?;
        Ok((secret, session))
    }

    pub async fn end_session(&self, secret: &KeySecret) -> Result<()> {
        self.store.end_session(secret).await
    }

    pub async fn find(&self, scope: &TenantScope, id: &str) -> Result<Option<Stored<ApiKey>>> {
        self.store.find(scope, id).await
    }

    /// Newest first.
    pub async fn list(
        &self,
        scope: &TenantScope,
        request: PageRequest<'_>,
    ) -> Result<Page<ApiKey>> {
        self.store.list(scope, request).await
    }

    pub async fn add(&self, key: &ApiKey) -> Result<()> {
        self.store.add(key).await
    }

    /// Another instance notices within seconds.
    pub async fn change(
        &self,
        key: &mut Stored<ApiKey>,
        change: impl Fn(&mut ApiKey),
    ) -> Result<()> {
        self.store.change(key, change).await?;
        self.cache.forget(&key.id);
        Ok(())
    }

    async fn live(&self, id: &str) -> Result<Option<ApiKey>> {
        let load = async {
            Result::<_>::Ok(self.find(&TenantScope::All, id).await?.map(Stored::into_value))
        };
        let key = self.cache.get(id, load).await?;
        Ok((*key).clone().filter(|key| key.is_live(self.clock.now())))
    }
}
