//! Whether work is moving.

use std::time::Duration;

use super::Pipeline;
use crate::{
    channel::breaker::Breaker,
    clock::Time,
    store::{Beat, Bridge, Feed, Hit, List, Parked, Rebuild, RelayMark, Result, Row, Walk},
};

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

impl Pipeline {
    pub async fn health(&self) -> Result<Health> {
        let table = &self.table;
        let first = |feed: Feed, count| async move {
            table.read(Walk::forwards([feed]), None, count).take(count).await
        };
        let is_open = |_: &Hit, row: &Row| {
            Ok(Some(row.decode::<Breaker>()?.into_value()).filter(|b| b.open.is_some()))
        };
        let bridged =
            self.catalog.settings.sources.iter().filter(|(_, source)| source.exchange.is_some());
        let bridged: Vec<_> = bridged.map(|(name, _)| name.clone()).collect();
        let mut keys = vec![Beat::only_key(), RelayMark::only_key(), Rebuild::only_key()];
        keys.extend(bridged.iter().map(|source| Bridge::key_of(source)));
        let (silent_types, pulse, due, parked, dead, breakers) = tokio::try_join!(
            self.silent_types(),
            table.rows(keys),
            first(List::Due.feed(None), 1),
            first(Parked::feed(), 1),
            first(List::DeadLetters.feed(None), MAX_COUNT),
            table.page(Walk::forwards([List::OpenBreakers.feed(None)]), None, MAX_COUNT, is_open),
        )?;
        let beat = pulse.get(&Beat::only_key()).map(Row::decode::<Beat>).transpose()?;
        let mark = pulse.get(&RelayMark::only_key()).map(Row::decode::<RelayMark>).transpose()?;
        let rebuild = pulse.get(&Rebuild::only_key()).map(Row::decode::<Rebuild>).transpose()?;
        let behind = [
            // A relay that has never run is as far behind as the first beat is old.
            mark.map(|mark| mark.seen).or(beat.as_ref().map(|beat| beat.first)),
            parked.first().map(Hit::time),
            rebuild.map(|rebuild| rebuild.until),
        ];
        let last_connected = |source: String| {
            let bridge =
                pulse.get(&Bridge::key_of(&source)).map(Row::decode::<Bridge>).transpose()?;
            Ok((source, bridge.and_then(|bridge| bridge.connected)))
        };
        Ok(Health {
            silent_types,
            bridges: bridged.into_iter().map(last_connected).collect::<Result<_>>()?,
            at: self.now(),
            oldest_due: due.first().map(Hit::time).filter(|due| *due <= self.now()),
            scheduler_ran: beat.map(|beat| beat.at),
            outbox_behind: behind.into_iter().flatten().min(),
            open_breakers: breakers.items,
            dead_letters: dead.len(),
        })
    }
}
