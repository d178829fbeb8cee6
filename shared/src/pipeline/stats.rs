//! The counters, broken down by tenant, date, type and channel.

use std::{collections::BTreeMap, time::Duration};

use jiff::civil::Date;

use super::Pipeline;
use crate::{
    channel::Channel,
    filter::allows,
    store::{Counter, Counts, Cursor, Hit, KnownTenant, List, Page, Result, Row, Walk},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Dimension {
    Tenant,
    Date,
    Type,
    Channel,
}

pub struct Breakdown {
    pub by: Vec<Dimension>,
    pub tenant: Option<String>,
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

impl Pipeline {
    /// Those that anything was ever counted for, each with the cursor that leads to it.
    pub async fn tenants(
        &self,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<(String, Cursor)>> {
        let named = |hit: &Hit, row: &Row| {
            Ok([(row.decode::<KnownTenant>()?.into_value().0, Cursor::at(hit))])
        };
        self.table.page(Walk::forwards([List::Tenants.feed(None)]), from, take, named).await
    }

    pub async fn breakdown(
        &self,
        query: &Breakdown,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<(Slice, Counts)>> {
        let (start, mut skip) = from.cloned().unwrap_or_default().into_parts();
        let scopes = match &query.tenant {
            None if query.by.contains(&Dimension::Tenant) => {
                self.tenants(Some(&start), MAX_TENANTS).await?.map(|(name, at)| (Some(name), at))
            }
            tenant => Page { items: vec![(tenant.clone(), start)], next: None },
        };
        let (mut items, stop) = (Vec::new(), self.now() + PAGE_TIME);
        for (tenant, at) in scopes.items {
            if self.now() >= stop {
                return Ok(Page { items, next: Some(at) });
            }
            let rows = self.slices(query, tenant).await?;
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
        tenant: Option<String>,
    ) -> Result<BTreeMap<Slice, Counts>> {
        let cells = match query.days {
            Some((first, last)) => self.table.daily_cells(tenant.as_deref(), first, last).await?,
            None => self.table.cells(tenant.as_deref()).await?,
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
                        tenant: tenant.clone(),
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
