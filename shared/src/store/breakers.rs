//! Circuit breakers in the table, where every function instance sees them.

use std::time::Duration;

use super::{Item, Key, List, Listing, Place};
use crate::{
    channel::breaker::Breaker,
    clock::{DAY, Time},
};

impl Item for Breaker {
    fn key(&self) -> Key {
        Key::new(format!("breaker#{}", self.id), "breaker")
    }

    /// One that no message has consulted for a day has nothing left to hold back.
    fn expires(&self, _retention: Duration) -> Option<Time> {
        Some(self.changed + DAY)
    }

    fn listings(&self) -> Vec<Listing> {
        let place = |since| Place::new(since, self.tenant.as_deref(), &self.key());
        self.open.iter().flat_map(|open| List::OpenBreakers.listings(&place(open.since))).collect()
    }
}
