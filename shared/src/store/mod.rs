//! The table, which is the truth. docs/architecture.md lays out its keys and their cost.
//!
//! An [`Item`] is stored as one JSON attribute, beside its key, its index entries, a format version
//! and a token. Every write draws a new token and is conditional on the last one. So whoever wrote
//! `sending` owns that attempt until anyone else writes, and a write whose reply was lost knows
//! itself when it is repeated.
//!
//! The SDK's futures are boxed where they are made: each is large, and would bloat every caller's.

mod blobs;
mod breakers;
mod counters;
mod dead_letters;
mod feed;
mod keys;
mod layout;
mod operators;
mod outbox;
mod page;
mod people;
mod rates;
mod read;
mod recipients;
mod records;
mod repeats;
mod rosters;
mod row;
mod sources;
mod uploads;
mod wordings;
mod write;

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use aws_sdk_dynamodb::{Client, error::SdkError};
pub use blobs::Chunks;
pub use counters::{Cell, Counter, Counts, Facts, KnownTenant};
pub use feed::{Feed, Hit, Reader, Walk};
pub use keys::Rotation;
pub use layout::{Index, Kind, List, Listing, Place};
pub use outbox::{Beat, Parked, Rebuild, RelayMark};
pub use page::{Cursor, Page};
pub use people::{Choices, Membership, StoredTenant};
pub use recipients::StoredRecipient;
pub use repeats::Repeats;
pub use rosters::{Cancellation, Lane, Member};
pub use row::Row;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use sources::{Binding, Bridge};
pub use uploads::Upload;
pub use write::{Race, Write};

use crate::{
    clock::{Clock, Time},
    trail::Happening,
};

/// The version of the stored format that this release writes, and the newest it reads.
pub const FORMAT: u32 = 1;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Breakage. Losing a race is not an error; see [`Race`].
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the table could not {operation}")]
    Table {
        operation: &'static str,
        #[source]
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    #[error("the table is too busy to {0}")]
    Busy(&'static str),
    #[error("item {0} was written by a newer release, in format {1}")]
    Newer(Key, u32),
    /// Says where, and not what: the text may be a payload.
    #[error("item {0} cannot be read, at character {1}")]
    Unreadable(Key, usize),
    #[error("item {0} should exist and does not")]
    Missing(Key),
}

fn failed_to<E: std::error::Error + Send + Sync + 'static>(
    operation: &'static str,
) -> impl Fn(SdkError<E>) -> StoreError {
    move |error| StoreError::Table { operation, source: error.into() }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub pk: String,
    pub sk: String,
}

impl Key {
    fn new(pk: impl Into<String>, sk: impl Into<String>) -> Self {
        Key { pk: pk.into(), sk: sk.into() }
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.pk, self.sk)
    }
}

pub trait Item: Serialize + DeserializeOwned + Send + Sync {
    fn key(&self) -> Key;

    fn expires(&self, _retention: Duration) -> Option<Time> {
        None
    }

    fn listings(&self) -> Vec<Listing> {
        Vec::new()
    }

    fn trail(&self) -> Vec<Happening<'_>> {
        Vec::new()
    }
}

/// An item, and what a conditional write of it needs to know.
#[derive(Clone)]
pub struct Stored<T> {
    value: T,
    /// Of the last write seen; `None` if the item should not exist yet.
    token: Option<String>,
    /// Of the next write. It outlives a failed try, so that the next try can recognise it.
    next_token: String,
    /// How much of the trail was there before.
    known: usize,
}

impl<T> Stored<T> {
    pub fn new(value: T) -> Self {
        Stored { value, token: None, next_token: new_token(), known: 0 }
    }

    pub fn is_new(&self) -> bool {
        self.token.is_none()
    }

    /// Whether both were read from, or are to follow, the same write.
    pub fn is_same_version(&self, other: Option<&Stored<T>>) -> bool {
        self.token.as_ref() == other.and_then(|other| other.token.as_ref())
    }

    pub fn into_value(self) -> T {
        self.value
    }

    /// Makes the next write report the whole trail to the relay.
    pub fn report_afresh(&mut self) {
        self.known = 0;
    }
}

fn new_token() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(11).collect()
}

impl<T> Deref for Stored<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Stored<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

#[derive(Clone)]
pub struct Table {
    client: Client,
    name: String,
    clock: Arc<dyn Clock>,
    retention: Duration,
}

impl Table {
    pub fn new(client: Client, name: &str, clock: Arc<dyn Clock>, retention: Duration) -> Self {
        Table { client, name: name.to_owned(), clock, retention }
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }
}
