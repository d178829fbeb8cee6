//! What Tocsin counts.
//!
//! Each change to a count has a stable id and belongs to a minute. That is how the store can apply
//! it once, however often it is reported.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    channel::Channel,
    history::{Change, HistoryEntry},
    id::Hash,
    message::{Reason, Status, Step},
    time::Time,
};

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

    pub fn add(&mut self, counter: Counter, change: i64) {
        *self.0.entry(counter).or_default() += change;
    }
}

impl std::ops::AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        other.0.iter().for_each(|(counter, count)| self.add(*counter, *count));
    }
}

impl<'a> std::iter::Sum<&'a CounterCell> for Counts {
    fn sum<I: Iterator<Item = &'a CounterCell>>(cells: I) -> Counts {
        let mut sum = Counts::default();
        cells.flat_map(|cell| &cell.channels).for_each(|(_, counts)| sum += counts);
        sum
    }
}

/// The counts for one event type.
#[derive(Clone, Serialize, Deserialize)]
pub struct CounterCell {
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

impl CounterCell {
    pub fn add(&mut self, label: &CountLabel, times: usize) {
        let index = self.channels.iter().position(|(channel, _)| *channel == label.channel);
        let index = index.unwrap_or_else(|| {
            self.channels.push((label.channel, Counts::default()));
            self.channels.len() - 1
        });
        self.channels[index].1.add(label.counter, times as i64 * i64::from(label.change));
        if label.counter == Counter::Events {
            self.last_seen = self.last_seen.max(Some(label.minute));
        }
    }
}

/// Which count a delta changes, and by how much.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CountLabel {
    pub minute: Time,
    pub tenant: String,
    pub source: String,
    pub kind: String,
    pub channel: Option<Channel>,
    pub counter: Counter,
    pub change: i8,
}

impl CountLabel {
    /// For what belongs to no event type.
    fn apart(at: Time, tenant: &str, counter: Counter, change: i8) -> CountLabel {
        let (tenant, source, kind) = (tenant.to_owned(), String::new(), String::new());
        CountLabel { minute: minute_of(at), tenant, source, kind, channel: None, counter, change }
    }
}

/// Changes to the counts: the id of each, by label.
#[derive(Default)]
pub struct CountDeltas(pub BTreeMap<CountLabel, Vec<u64>>);

fn minute_of(time: Time) -> Time {
    Time(time.0 - time.0.rem_euclid(60_000))
}

impl CountDeltas {
    pub fn add(&mut self, entry: &HistoryEntry) {
        let ended = |status| match status {
            Status::Sent => Some(Counter::Sent),
            Status::Failed => Some(Counter::Failed),
            Status::Skipped => Some(Counter::Skipped),
            Status::Cancelled => Some(Counter::Cancelled),
            Status::Pending | Status::Sending => None,
        };
        let (message, counter, change) = match entry.change {
            Change::Received(_) => (None, Some(Counter::Events), 1),
            Change::Created(message) => (Some(message), Some(Counter::Messages), 1),
            Change::Step(message, _, step) => match step {
                Step::Start(_) => (Some(message), Some(Counter::Attempts), 1),
                Step::End(status, _) => (Some(message), ended(*status), 1),
                Step::Retry { from, .. } => (Some(message), ended(*from), -1),
                Step::Read => (Some(message), Some(Counter::Read), 1),
                Step::Feedback { overturns: true, .. } => (Some(message), Some(Counter::Sent), -1),
                _ => return,
            },
            _ => return,
        };
        let (Some(counter), Some(event)) = (counter, entry.event) else { return };
        let label = CountLabel {
            minute: minute_of(entry.at),
            tenant: event.tenant.clone(),
            source: event.source.clone(),
            kind: event.declared_type().to_owned(),
            channel: message.map(|message| message.spec.channel),
            counter,
            change,
        };
        let id = entry.id().number();
        let is_unreached = match entry.change {
            Change::Received(ledger) => ledger.is_unreached(),
            Change::Step(_, _, Step::End(_, Some(why))) => why.reason == Reason::UnknownRecipient,
            _ => false,
        };
        if is_unreached {
            self.0
                .entry(CountLabel { counter: Counter::Unreached, ..label.clone() })
                .or_default()
                .push(!id);
        }
        self.0.entry(label).or_default().push(id);
    }

    /// `delivery` is the same for a redelivery, which also has the same time `at`.
    pub fn add_ignored(&mut self, at: Time, tenant: &str, delivery: &str) {
        let label = CountLabel::apart(at, tenant, Counter::Ignored, 1);
        self.0.entry(label).or_default().push(Hash::of(&[tenant, delivery]).number());
    }

    pub fn add_recipient(&mut self, now: Time, tenant: &str, change: i8) {
        let label = CountLabel::apart(now, tenant, Counter::Recipients, change);
        self.0.entry(label).or_default().push(fastrand::u64(..));
    }
}
