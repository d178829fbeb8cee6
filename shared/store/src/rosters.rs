//! Rosters and lanes: what is kept about messages that depend on one another.
//!
//! A roster lists the messages that share an order key, a digest or a cancel key. An entry is only
//! a pointer, written after its message exists; what has become of the message, the message says.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    id::ItemKey,
    message::{MAX_HOLD, Moment},
    page::{Page, PageRequest},
    record::Record,
    time::Time,
};

use crate::{
    Reader, Result, Stored, Write,
    layout::Partitions,
    record_key,
    table::{Item, Query, Table},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct RosterEntry {
    pub roster: String,
    /// Its place on the roster.
    pub rank: String,
    pub record: ItemKey,
    pub at: Time,
}

impl RosterEntry {
    /// Of an ordered message. A digest takes no turn in a lane, and only lists its events in order.
    pub fn in_lane(record: &Record, now: Time) -> Option<Self> {
        let spec = &record.message().spec;
        let order = spec.order.as_ref().filter(|_| spec.options.digest.is_none())?;
        Some(RosterEntry::new(record, &order.lane, order.sequence.clone(), now))
    }

    pub fn in_digest(record: &Record, now: Time) -> Option<Self> {
        let options = &record.message().spec.options;
        let roster = &options.digest.as_ref()?.roster;
        Some(RosterEntry::new(record, roster, format!("{:015}", options.nominal_start()?.0), now))
    }

    pub fn under_cancel_key(record: &Record, now: Time) -> Option<Self> {
        let roster = &record.message().spec.options.cancel.as_ref()?.roster;
        Some(RosterEntry::new(record, roster, String::new(), now))
    }

    fn new(record: &Record, roster: &str, rank: String, now: Time) -> Self {
        let due = record.message().spec.options.nominal_start().unwrap_or_default();
        RosterEntry {
            roster: roster.to_owned(),
            rank,
            record: record_key(record),
            at: now.max(due),
        }
    }

    /// On the same roster.
    pub fn is_before(&self, other: &RosterEntry) -> bool {
        self.key() < other.key()
    }
}

fn key(roster: &str, sk: impl Into<String>) -> ItemKey {
    ItemKey::new(format!("roster#{roster}"), sk)
}

/// Outlasts any older message that could still arrive or be retried.
fn long_after(at: Time, retention: Duration) -> Option<Time> {
    Some(at + retention * 2 + MAX_HOLD)
}

impl Item for RosterEntry {
    fn key(&self) -> ItemKey {
        // The space sorts before any digit that could lengthen the rank.
        key(&self.roster, format!("in#{} {}", self.rank, self.record))
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        long_after(self.at, retention)
    }
}

/// The ordered message that was last attempted. None with a lower rank may be attempted again.
///
/// This is what keeps a lane safe: it changes in one transaction with each attempt's start. The
/// roster only lets a later message wait instead of superseding an earlier one.
#[derive(Serialize, Deserialize)]
pub struct Lane(pub RosterEntry);

impl Item for Lane {
    fn key(&self) -> ItemKey {
        key(&self.0.roster, "lane")
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        self.0.expires(retention)
    }
}

/// The latest cancellation of a key. It applies to events up to its time, even ones yet to arrive.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cancellation {
    pub roster: String,
    pub at: Moment,
    /// In words.
    pub by: String,
}

impl Item for Cancellation {
    fn key(&self) -> ItemKey {
        key(&self.roster, "cancelled")
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        long_after(self.at.arrived, retention)
    }
}

#[derive(Clone)]
pub struct RosterStore(pub(crate) Table);

impl RosterStore {
    pub async fn join(&self, entry: &RosterEntry) -> Result<()> {
        self.0.put(entry).await
    }

    pub async fn leave(&self, entry: &RosterEntry) -> Result<()> {
        self.0.delete(&entry.key()).await
    }

    /// Lowest rank first.
    pub fn entries(&self, roster: &str, expected: usize) -> Reader<RosterEntry> {
        Reader::of_items(&self.0, Partitions::under(key(roster, "in#")), expected)
    }

    pub async fn page(&self, roster: &str, request: PageRequest<'_>) -> Result<Page<RosterEntry>> {
        self.0.list(Query::internal(Partitions::under(key(roster, "in#"))), request).await
    }

    pub async fn lane(&self, roster: &str) -> Result<Option<Stored<Lane>>> {
        self.0.get(&key(roster, "lane")).await
    }

    /// The write that gives `entry` the lane, if that is still as it was read.
    pub fn taking_lane(&self, lane: Option<Stored<Lane>>, entry: RosterEntry) -> Write {
        let mut lane = lane.unwrap_or_else(|| Stored::new(Lane(entry.clone())));
        lane.0 = entry;
        self.0.saving(&lane)
    }

    pub async fn cancellation(&self, roster: &str) -> Result<Option<Cancellation>> {
        Ok(self.0.get(&key(roster, "cancelled")).await?.map(Stored::into_value))
    }

    /// From now on no message with this key starts an attempt without seeing it.
    pub async fn record_cancellation(&self, cancellation: &Cancellation) -> Result<()> {
        let mut latest = self.0.get_or(cancellation.clone()).await?;
        let is_new = latest.is_new();
        let advance = |latest: &mut Cancellation| {
            let is_later = latest.at < cancellation.at;
            if is_later {
                *latest = cancellation.clone();
            }
            is_later || (is_new && latest.at == cancellation.at)
        };
        self.0.update(&mut latest, advance).await
    }
}
