//! Counters that stay exact however often the stream repeats itself, for a fraction of a write each.
//!
//! Each thing worth counting is a fact with a stable id and the minute it happened in. The relay
//! writes a batch's facts as one slip, blindly. [`Table::fold_counters`] then adds each fact that
//! its minute has not seen to the cells, and remembers the id, in one transaction.

mod facts;
mod fold;

use std::collections::BTreeMap;

pub use facts::Facts;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{Feed, Item, Key, List, Listing, Place, Result, Table, Walk};
use crate::{channel::Channel, clock::Time, id::Digest};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counter {
    Recipients,
    Events,
    Ignored,
    /// Events whose rules found nobody to tell, and messages to unknown recipients.
    Unreached,
    Messages,
    Attempts,
    Sent,
    Failed,
    Skipped,
    Cancelled,
    Read,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts(BTreeMap<Counter, i64>);

impl Counts {
    pub fn get(&self, counter: Counter) -> i64 {
        self.0.get(&counter).copied().unwrap_or(0)
    }

    fn add(&mut self, counter: Counter, change: i64) {
        *self.0.entry(counter).or_default() += change;
    }
}

impl std::ops::AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        other.0.iter().for_each(|(counter, count)| self.add(*counter, *count));
    }
}

impl<'a> std::iter::Sum<&'a Cell> for Counts {
    fn sum<I: Iterator<Item = &'a Cell>>(cells: I) -> Counts {
        let mut sum = Counts::default();
        cells.flat_map(|cell| &cell.channels).for_each(|(_, counts)| sum += counts);
        sum
    }
}

/// Says that a tenant has cells, which are otherwise found only by its name.
#[derive(Serialize, Deserialize)]
pub struct KnownTenant(pub String);

impl Item for KnownTenant {
    fn key(&self) -> Key {
        cells_of(Some(&self.0), "tenant".to_owned())
    }

    fn listings(&self) -> Vec<Listing> {
        List::Tenants.listings(&Place::new(Time::default(), Some(&self.0), &self.key()))
    }
}

/// The counts for one event type.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cell {
    /// `None` for all tenants together.
    pub tenant: Option<String>,
    /// A UTC date, or `None` for all time.
    pub day: Option<String>,
    pub source: String,
    pub kind: String,
    /// What has no channel, such as events, is under `None`.
    pub channels: Vec<(Option<Channel>, Counts)>,
    /// The start of the last minute in which an event of the type arrived.
    pub last_seen: Option<Time>,
}

fn cells_of(tenant: Option<&str>, sk: String) -> Key {
    let scope = tenant.map_or("all".to_owned(), |tenant| Digest::of(&[tenant]).hex(16));
    Key::new(format!("counts#{scope}"), sk)
}

impl Item for Cell {
    fn key(&self) -> Key {
        let name = Digest::of(&[&self.source, &self.kind]).hex(8);
        cells_of(self.tenant.as_deref(), format!("{}#{name}", self.day.as_deref().unwrap_or("all")))
    }
}

impl Table {
    /// One cell per event type, for all time.
    pub async fn cells(&self, tenant: Option<&str>) -> Result<Vec<Cell>> {
        let rows = self.all(Feed::under(cells_of(tenant, "all#".to_owned()))).await?;
        rows.iter().map(|row| Ok(row.decode::<Cell>()?.into_value())).collect()
    }

    /// One cell per event type and UTC date.
    pub async fn daily_cells(
        &self,
        tenant: Option<&str>,
        first: Date,
        last: Date,
    ) -> Result<Vec<Cell>> {
        // Every date begins with a 2, and no other sort key there does.
        let walk = Walk::forwards([Feed::under(cells_of(tenant, "2".to_owned()))]);
        let (mut rows, end) = (self.read(walk, Some(&first.to_string()), 100), format!("{last}$"));
        let mut cells = Vec::new();
        while let Some(row) =
            rows.next().await?.and_then(|hit| hit.row).filter(|row| row.key.sk < end)
        {
            cells.push(row.decode::<Cell>()?.into_value());
        }
        Ok(cells)
    }
}
