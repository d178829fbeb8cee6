//! The counters, broken down by tenant, date, type and channel.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::civil::Date;
use tocsin_domain::{
    channel::Channel,
    counts::{Counter, Counts},
    filter::allows,
    page::{Page, PageRequest},
    scope::TenantScope,
    time::Clock,
};
use tocsin_store::{CounterStore, Result};

use crate::Resources;

#[derive(Clone, Copy, PartialEq)]
pub enum Dimension {
    Tenant,
    Date,
    Type,
    Channel,
}

pub struct Breakdown {
    pub by: Vec<Dimension>,
    pub scope: TenantScope,
    pub kind: Option<String>,
    pub channel: Option<Channel>,
    /// UTC dates, both included. `None` is all time, which has no dates to go by.
    pub days: Option<(Date, Date)>,
}

/// What a row's counts have in common. `None` where it is not broken down.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slice {
    pub tenant: Option<String>,
    pub date: Option<String>,
    pub kind: Option<String>,
    pub channel: Option<Channel>,
}

/// The most tenants that one page goes through, and for how long.
const MAX_TENANTS: usize = 100;
const PAGE_TIME: Duration = Duration::from_secs(10);

pub struct Statistics {
    counters: CounterStore,
    clock: Arc<dyn Clock>,
}

impl Statistics {
    pub fn new(resources: &Resources) -> Self {
        Statistics { counters: resources.store.counters.clone(), clock: resources.clock.clone() }
    }

    /// Since the stack was made.
    pub async fn totals(&self, scope: &TenantScope) -> Result<Counts> {
        Ok(self.counters.cells(scope).await?.iter().sum())
    }

    /// Across tenants, those that anything was ever counted for.
    pub async fn tenants(
        &self,
        scope: &TenantScope,
        request: PageRequest<'_>,
    ) -> Result<Page<String>> {
        match scope {
            TenantScope::One(own) => Ok(Page { items: vec![own.clone()], next: None }),
            TenantScope::All => {
                Ok(self.counters.tenants(scope, request).await?.map(|(name, _)| name))
            }
        }
    }

    pub async fn breakdown(
        &self,
        query: &Breakdown,
        PageRequest { from, take }: PageRequest<'_>,
    ) -> Result<Page<(Slice, Counts)>> {
        let mut start = from.cloned().unwrap_or_default();
        let mut skip = std::mem::take(&mut start.skip);
        let scopes = match &query.scope {
            TenantScope::All if query.by.contains(&Dimension::Tenant) => {
                let request = PageRequest::new(Some(&start), MAX_TENANTS);
                let tenants = self.counters.tenants(&query.scope, request).await?;
                tenants.map(|(name, at)| (TenantScope::One(name), at))
            }
            scope => Page { items: vec![(scope.clone(), start)], next: None },
        };
        let (mut items, stop) = (Vec::new(), self.clock.now() + PAGE_TIME);
        for (scope, at) in scopes.items {
            if self.clock.now() >= stop {
                return Ok(Page { items, next: Some(at) });
            }
            let rows = self.slices(query, &scope).await?;
            for (index, row) in rows.into_iter().enumerate().skip(std::mem::take(&mut skip)) {
                if items.len() == take {
                    return Ok(Page { items, next: Some(at.skipping(index)) });
                }
                items.push(row);
            }
        }
        Ok(Page { items, next: scopes.next })
    }

    async fn slices(
        &self,
        query: &Breakdown,
        scope: &TenantScope,
    ) -> Result<BTreeMap<Slice, Counts>> {
        let cells = match query.days {
            Some((first, last)) => self.counters.daily_cells(scope, first, last).await?,
            None => self.counters.cells(scope).await?,
        };
        let by = |dimension| query.by.contains(&dimension);
        let mut slices = BTreeMap::<Slice, Counts>::new();
        // Recipients and ignored inputs belong to no type.
        for cell in
            cells.iter().filter(|cell| !cell.kind.is_empty() && allows(&query.kind, &cell.kind))
        {
            for (channel, counts) in &cell.channels {
                // Events have no channel.
                let is_wanted = query.channel.is_none() || query.channel == *channel;
                if is_wanted && (channel.is_some() || counts.get(Counter::Events) > 0) {
                    let slice = Slice {
                        tenant: scope.clone().into(),
                        date: cell.day.clone().filter(|_| by(Dimension::Date)),
                        kind: by(Dimension::Type).then(|| cell.kind.clone()),
                        channel: channel.filter(|_| by(Dimension::Channel)),
                    };
                    *slices.entry(slice).or_default() += counts;
                }
            }
        }
        Ok(slices)
    }
}
