//! Rosters, lanes and throttles: what is kept about messages that depend on one another.
//!
//! A roster lists the messages that share an order key, a digest or a cancel key. An entry is only
//! a pointer, written after its message exists; what has become of the message, the message says.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Feed, Item, Key, Reader, Result, Stored, Table, Walk};
use crate::{
    clock::Time,
    id::MessageId,
    message::{MAX_HOLD, Moment, Throttle},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub roster: String,
    /// Its place on the roster.
    pub rank: String,
    pub record: Key,
    pub at: Time,
}

fn key(roster: &str, sk: impl Into<String>) -> Key {
    Key::new(format!("roster#{roster}"), sk)
}

/// Outlasts any older message that could still arrive or be retried.
fn long_after(at: Time, retention: Duration) -> Option<Time> {
    Some(at + retention * 2 + MAX_HOLD)
}

impl Item for Member {
    fn key(&self) -> Key {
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
pub struct Lane(pub Member);

impl Item for Lane {
    fn key(&self) -> Key {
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
    fn key(&self) -> Key {
        key(&self.roster, "cancelled")
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        long_after(self.at.arrived, retention)
    }
}

/// The messages that a throttle has let through lately.
#[derive(Serialize, Deserialize)]
pub struct Recent {
    throttle: Throttle,
    sent: Vec<(Time, MessageId)>,
    changed: Time,
}

impl Recent {
    /// Keeps it within one item, however long a pause was.
    const MAX_KEPT: usize = 2000;

    /// Counts a message, as of `earlier` if that is given. False if some span would then be overfull.
    pub fn admit(&mut self, id: MessageId, earlier: Option<Time>, now: Time) -> bool {
        let (Throttle { limit, per, .. }, at) = (&self.throttle, earlier.unwrap_or(now));
        self.sent.retain(|(at, other)| *other != id && (earlier.is_some() || now < *at + per.0));
        self.sent.drain(..self.sent.len().saturating_sub(Self::MAX_KEPT));
        self.sent.push((at, id));
        self.sent.sort();
        self.changed = now;
        !self.sent.windows(limit + 1).any(|run| {
            let (first, last) = (run[0].0, run[*limit].0);
            (first..=last).contains(&at) && last < first + per.0
        })
    }
}

impl Item for Recent {
    fn key(&self) -> Key {
        Key::new(format!("throttle#{}", self.throttle.counter), "throttle")
    }

    fn expires(&self, _retention: Duration) -> Option<Time> {
        Some(self.changed + self.throttle.per.0)
    }
}

impl Table {
    pub async fn lane(&self, roster: &str) -> Result<Option<Stored<Lane>>> {
        self.get(&key(roster, "lane")).await
    }

    pub async fn cancellation(&self, roster: &str) -> Result<Option<Stored<Cancellation>>> {
        self.get(&key(roster, "cancelled")).await
    }

    pub async fn recent(&self, throttle: &Throttle) -> Result<Stored<Recent>> {
        let mut recent = self
            .get_or(Recent { throttle: throttle.clone(), sent: Vec::new(), changed: self.now() })
            .await?;
        recent.throttle = throttle.clone();
        Ok(recent)
    }

    /// Lowest rank first.
    pub fn roster(&self, roster: &str) -> Walk {
        Walk::forwards([Feed::under(key(roster, "in#"))])
    }

    pub fn members(&self, roster: &str) -> Reader<'_> {
        self.read(self.roster(roster), None, 1)
    }
}
