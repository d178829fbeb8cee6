//! Counters that stay exact however often the stream repeats itself, for a fraction of a write each.
//!
//! Each thing worth counting is a fact with a stable id and the minute it happened in. The relay
//! writes a batch's facts as one slip, blindly. [`Table::fold_counters`] then adds each fact that
//! its minute has not seen to the cells, and remembers the id, in one transaction.

mod facts;
mod fold;

use std::collections::BTreeMap;

pub use facts::Facts;
use serde::{Deserialize, Serialize};

use super::{Feed, Item, Key, Result, Table};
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

impl<'a> std::iter::Sum<&'a Counts> for Counts {
    fn sum<I: Iterator<Item = &'a Counts>>(all: I) -> Counts {
        let mut sum = Counts::default();
        all.flat_map(|counts| &counts.0).for_each(|(counter, count)| sum.add(*counter, *count));
        sum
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

impl Cell {
    pub fn counts(&self) -> Counts {
        self.channels.iter().map(|(_, counts)| counts).sum()
    }
}

impl Table {
    /// One cell per event type, for all time or for one UTC date.
    pub async fn cells(&self, tenant: Option<&str>, day: Option<&str>) -> Result<Vec<Cell>> {
        let rows =
            self.all(Feed::under(cells_of(tenant, format!("{}#", day.unwrap_or("all"))))).await?;
        rows.iter().map(|row| Ok(row.decode::<Cell>()?.into_value())).collect()
    }
}
