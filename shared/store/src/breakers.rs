//! Circuit breakers, where every function instance sees them.

use std::time::Duration;

use tocsin_domain::{
    breaker::Breaker,
    id::ItemKey,
    page::PageRequest,
    scope::TenantScope,
    time::{DAY, Time},
};

use crate::{
    Result, Stored,
    layout::{IndexKeys, List, Position},
    table::{Item, Query, Table},
};

impl Item for Breaker {
    fn key(&self) -> ItemKey {
        ItemKey::new(format!("breaker#{}", self.id), "breaker")
    }

    fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// One that no message has consulted for a day has nothing left to hold back.
    fn expires(&self, _retention: Duration) -> Option<Time> {
        Some(self.changed + DAY)
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        let position = |since| Position::new(since, self.tenant.as_deref(), &self.key());
        self.open
            .iter()
            .flat_map(|open| List::OpenBreakers.index_keys(&position(open.since)))
            .collect()
    }
}

#[derive(Clone)]
pub struct BreakerStore(pub(crate) Table);

impl BreakerStore {
    /// The stored one, or else `closed`.
    pub async fn get_or(&self, closed: Breaker) -> Result<Stored<Breaker>> {
        self.0.get_or(closed).await
    }

    /// Applies `change` to the current one until the write wins. `change` says whether to write.
    pub async fn update(
        &self,
        breaker: &mut Stored<Breaker>,
        change: impl FnMut(&mut Breaker) -> bool,
    ) -> Result<()> {
        self.0.update(breaker, change).await
    }

    /// The one that opened first comes first. None is left out, or a stack would look healthy.
    pub async fn open(&self, scope: &TenantScope, most: usize) -> Result<Vec<Breaker>> {
        let is_open = |_: &_, it: Stored<Breaker>| it.open.map(|_| it.into_value());
        let query = Query::within(scope).list(List::OpenBreakers).strict();
        Ok(self.0.page(query, PageRequest::first(most), is_open).await?.items)
    }
}
