//! What each event type has been doing, and whether it has gone silent.

use std::{collections::HashMap, sync::Arc};

use tocsin_catalog::{Catalog, event_type::EventType};
use tocsin_domain::{
    counts::Counts,
    scope::TenantScope,
    time::{Clock, MINUTE, Time},
};
use tocsin_store::{CatalogStore, CounterStore, Result};

use crate::Resources;

pub struct TypeActivity<'a> {
    pub event_type: &'a EventType,
    pub counts: Counts,
    /// To the minute.
    pub last_seen: Option<Time>,
    /// Whether it has not arrived for longer than `expect_every`. Judged only across tenants.
    pub is_silent: bool,
}

pub struct Activity {
    counters: CounterStore,
    copies: CatalogStore,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl Activity {
    pub fn new(resources: &Resources) -> Self {
        Activity {
            counters: resources.store.counters.clone(),
            copies: resources.store.catalog.clone(),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        }
    }

    pub async fn of_types(&self, scope: &TenantScope) -> Result<Vec<TypeActivity<'_>>> {
        let (cells, expected) =
            tokio::try_join!(self.counters.cells(scope), self.copies.expectations())?;
        let cells: HashMap<_, _> =
            cells.iter().map(|cell| ((&cell.source, &cell.kind), cell)).collect();
        let activity = self.catalog.event_types().map(|event_type| {
            let cell = cells.get(&(&event_type.source, &event_type.name));
            let last_seen = cell.and_then(|cell| cell.last_seen);
            // The last event came some time in its minute, and may take another to be counted.
            let since = last_seen.or(expected.since(&event_type.source, &event_type.name));
            let due = since
                .zip(event_type.expect_every)
                .map(|(since, every)| since + every.0 + MINUTE * 2);
            TypeActivity {
                event_type,
                counts: cell.copied().into_iter().sum(),
                last_seen,
                is_silent: *scope == TenantScope::All
                    && due.is_some_and(|due| due < self.clock.now()),
            }
        });
        Ok(activity.collect())
    }

    pub(super) async fn silent_types(&self) -> Result<Vec<String>> {
        if self.catalog.event_types().all(|event_type| event_type.expect_every.is_none()) {
            return Ok(Vec::new());
        }
        let silent = self
            .of_types(&TenantScope::All)
            .await?
            .into_iter()
            .filter(|activity| activity.is_silent);
        Ok(silent.map(|activity| activity.event_type.name.clone()).collect())
    }
}
