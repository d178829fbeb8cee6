//! Reads and writes items of any kind.
//!
//! An [`Item`] is stored as one JSON attribute, beside its key, its index entries, a format version
//! and a token. Every write draws a new token and is conditional on the last one. So whoever wrote
//! `sending` owns that attempt until anyone else writes, and a write whose reply was lost knows
//! itself when it is repeated.
//!
//! The SDK's futures are boxed where they are made: each is large, and would bloat every caller's.

pub(crate) mod format;
mod item;
mod list;
pub(crate) mod marks;
mod query;
mod read;
mod row;
mod write;

use std::{sync::Arc, time::Duration};

use aws_sdk_dynamodb::Client;
pub(crate) use format::FIRST_FORMAT;
pub(crate) use item::Item;
pub use item::Stored;
pub(crate) use list::Listed;
pub use list::Reader;
pub(crate) use query::{Entries, IndexEntry, Query};
pub(crate) use row::{Attributes, Row, encode, key_attributes, number};
use tocsin_domain::time::{Clock, Time};
pub use write::{Race, Write};

#[derive(Clone)]
pub(crate) struct Table(Arc<Connection>);

pub(crate) struct Connection {
    pub client: Client,
    pub name: String,
    pub retention: Duration,
    clock: Arc<dyn Clock>,
}

impl Table {
    pub fn new(client: Client, name: &str, clock: Arc<dyn Clock>, retention: Duration) -> Self {
        Table(Arc::new(Connection { client, name: name.to_owned(), clock, retention }))
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }
}

impl std::ops::Deref for Table {
    type Target = Connection;
    fn deref(&self) -> &Connection {
        &self.0
    }
}
