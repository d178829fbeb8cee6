//! Whether work is moving.

use std::{sync::Arc, time::Duration};

use tocsin_catalog::Catalog;
use tocsin_domain::{
    breaker::Breaker,
    scope::TenantScope,
    time::{Clock, Time},
};
use tocsin_store::{
    BreakerStore, BridgeStore, DeadLetterStore, DueList, DueStore, OutboxStore, Result,
};

use super::Activity;
use crate::Resources;

/// Anything that should take a minute is a problem after this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// Dead letters are counted up to this many.
const MAX_COUNT: usize = 1000;

pub struct Health {
    pub at: Time,
    pub oldest_due: Option<Time>,
    pub scheduler_ran: Option<Time>,
    /// The oldest time whose outcomes may not be published yet.
    pub outbox_behind: Option<Time>,
    pub open_breakers: Vec<Breaker>,
    pub dead_letters: usize,
    pub silent_types: Vec<String>,
    /// Each source with an exchange, and when its bridge was last known to be consuming.
    pub bridges: Vec<(String, Option<Time>)>,
}

impl Health {
    /// What is holding work up. Dead letters and broken endpoints hold up only themselves.
    pub fn stoppages(&self) -> Vec<String> {
        let late = |time: Option<Time>| time.filter(|time| self.at.since(*time) > PATIENCE);
        let scheduler = match self.scheduler_ran {
            None => Some("the scheduler has never run".to_owned()),
            ran => late(ran).map(|ran| format!("the scheduler last ran at {ran}")),
        };
        let due = late(self.oldest_due).map(|due| format!("work has been due since {due}"));
        let outbox = late(self.outbox_behind).map(|at| format!("outcomes are behind since {at}"));
        let providers = self.open_breakers.iter().filter(|breaker| !breaker.is_endpoint);
        let providers = providers.map(|Breaker { provider, tenant, .. }| match tenant {
            Some(tenant) => {
                format!("the breaker for {provider} is open for the sender of tenant `{tenant}`")
            }
            None => format!("the breaker for {provider} is open"),
        });
        let bridges =
            self.bridges.iter().filter(|(_, seen)| seen.is_none() || late(*seen).is_some());
        let bridges =
            bridges.map(|(source, _)| format!("no bridge is connected for source `{source}`"));
        [scheduler, due, outbox].into_iter().flatten().chain(providers).chain(bridges).collect()
    }
}

pub struct HealthMonitor {
    outbox: OutboxStore,
    due: DueStore,
    dead_letters: DeadLetterStore,
    breakers: BreakerStore,
    bridges: BridgeStore,
    activity: Activity,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl HealthMonitor {
    pub fn new(resources: &Resources) -> Self {
        HealthMonitor {
            outbox: resources.store.outbox.clone(),
            due: resources.store.due.clone(),
            dead_letters: resources.store.dead_letters.clone(),
            breakers: resources.store.breakers.clone(),
            bridges: resources.store.bridges.clone(),
            activity: Activity::new(resources),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        }
    }

    pub async fn check(&self) -> Result<Health> {
        let (silent_types, outbox, oldest_due, dead_letters, open_breakers, bridges) = tokio::try_join!(
            self.activity.silent_types(),
            self.outbox.status(),
            self.due.earliest(&[DueList::Work]),
            self.dead_letters.count_open(MAX_COUNT),
            self.breakers.open(&TenantScope::All, MAX_COUNT),
            self.bridges(),
        )?;
        let behind = [
            // A relay that has never run is as far behind as the first heartbeat is old.
            outbox.relayed.or(outbox.heartbeat.as_ref().map(|heartbeat| heartbeat.first)),
            outbox.oldest_parked,
            outbox.rebuild.map(|rebuild| rebuild.until),
        ];
        let at = self.clock.now();
        Ok(Health {
            at,
            oldest_due: oldest_due.filter(|due| *due <= at),
            scheduler_ran: outbox.heartbeat.map(|heartbeat| heartbeat.at),
            outbox_behind: behind.into_iter().flatten().min(),
            open_breakers,
            dead_letters,
            silent_types,
            bridges,
        })
    }

    async fn bridges(&self) -> Result<Vec<(String, Option<Time>)>> {
        let sources = self.catalog.settings.sources.iter();
        let bridged: Vec<_> = sources
            .filter(|(_, it)| it.exchange.is_some())
            .map(|(name, _)| name.as_str())
            .collect();
        let reports = self.bridges.of_sources(&bridged).await?;
        let connected = |source| reports.iter().find(|it| it.source == source)?.connected;
        Ok(bridged.into_iter().map(|source| (source.to_owned(), connected(source))).collect())
    }
}
