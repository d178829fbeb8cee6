//! A lane: the messages for one order key, recipient and channel, which must not overtake.
//!
//! The [`Lane`] item is what keeps them safe; it changes in one transaction with each attempt's
//! start. The [`Member`] items only let a later message wait instead of superseding an earlier one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Feed, Item, Key, Reader, Result, Stored, Table, Walk};
use crate::{
    clock::Time,
    message::{MAX_HOLD, Order},
};

/// The message that was last attempted. None with a lower sequence may be attempted again.
#[derive(Serialize, Deserialize)]
pub struct Lane(pub Member);

/// An unfinished message in a lane.
#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub order: Order,
    pub record: Key,
    pub at: Time,
}

fn key(order: &Order, sk: impl Into<String>) -> Key {
    Key::new(format!("lane#{}", order.lane), sk)
}

impl Item for Member {
    fn key(&self) -> Key {
        // The space sorts before any digit that could lengthen the sequence.
        key(&self.order, format!("in#{} {}", self.order.sequence, self.record))
    }

    /// Outlasts any older message that could still arrive or be retried.
    fn expires(&self, retention: Duration) -> Option<Time> {
        Some(self.at + retention * 2 + MAX_HOLD)
    }
}

impl Item for Lane {
    fn key(&self) -> Key {
        key(&self.0.order, "lane")
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        self.0.expires(retention)
    }
}

impl Table {
    pub async fn lane(&self, order: &Order) -> Result<Option<Stored<Lane>>> {
        self.get(&key(order, "lane")).await
    }

    /// Lowest sequence first.
    pub fn members(&self, order: &Order) -> Reader<'_> {
        self.read(Walk::forwards([Feed::under(key(order, "in#"))]), None, 1)
    }
}
