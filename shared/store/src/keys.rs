//! API keys, and the console sessions that stand for them.

use std::time::Duration;

use tocsin_domain::{
    api_key::{ApiKey, KeySecret, Session},
    id::ItemKey,
    page::{Page, PageRequest},
    scope::TenantScope,
    time::Time,
};

use crate::{
    Result, Stored,
    layout::{IndexKeys, List, Position},
    table::{Item, Query, Table},
};

fn api_key_key(id: &str) -> ItemKey {
    ItemKey::new(format!("key#{id}"), "key")
}

fn session_key(hash: &str) -> ItemKey {
    ItemKey::new(format!("session#{hash}"), "session")
}

impl Item for ApiKey {
    fn key(&self) -> ItemKey {
        api_key_key(&self.id)
    }

    fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        List::Keys.index_keys(&Position::new(self.created, self.tenant.as_deref(), &self.key()))
    }
}

impl Item for Session {
    fn key(&self) -> ItemKey {
        session_key(&self.hash)
    }

    fn expires(&self, _: Duration) -> Option<Time> {
        Some(self.until)
    }
}

#[derive(Clone)]
pub struct KeyStore(pub(crate) Table);

impl KeyStore {
    pub async fn find(&self, scope: &TenantScope, id: &str) -> Result<Option<Stored<ApiKey>>> {
        self.0.find(scope, &api_key_key(id)).await
    }

    /// Newest first.
    pub async fn list(
        &self,
        scope: &TenantScope,
        request: PageRequest<'_>,
    ) -> Result<Page<ApiKey>> {
        self.0.list(Query::within(scope).list(List::Keys).newest_first(), request).await
    }

    pub async fn add(&self, key: &ApiKey) -> Result<()> {
        self.0.put(key).await
    }

    pub async fn change(
        &self,
        key: &mut Stored<ApiKey>,
        change: impl Fn(&mut ApiKey),
    ) -> Result<()> {
        self.0.change(key, change).await
    }

    pub async fn session(&self, secret: &KeySecret) -> Result<Option<Session>> {
        Ok(self.0.get(&session_key(&secret.hash())).await?.map(Stored::into_value))
    }

    pub async fn start_session(&self, session: &Session) -> Result<()> {
        self.0.put(session).await
    }

    pub async fn end_session(&self, secret: &KeySecret) -> Result<()> {
        self.0.delete(&session_key(&secret.hash())).await
    }
}
