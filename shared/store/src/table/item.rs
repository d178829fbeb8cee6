//! What can be stored, and what a conditional write needs to know of it.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use tocsin_domain::{history::HistoryEntry, id::ItemKey, time::Time};

use super::FIRST_FORMAT;
use crate::layout::IndexKeys;

pub(crate) trait Item: Serialize + DeserializeOwned + Send + Sync {
    fn key(&self) -> ItemKey;

    /// The oldest format that holds all of it.
    fn format(&self) -> u32 {
        FIRST_FORMAT
    }

    /// An item without one is seen only across tenants.
    fn tenant(&self) -> Option<&str> {
        None
    }

    fn expires(&self, _retention: Duration) -> Option<Time> {
        None
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        Vec::new()
    }

    fn history(&self) -> Vec<HistoryEntry<'_>> {
        Vec::new()
    }
}

/// An item, and what a conditional write of it needs to know.
#[derive(Clone)]
pub struct Stored<T> {
    pub(crate) value: T,
    /// Of the last write seen; `None` if the item should not exist yet.
    pub(crate) token: Option<String>,
    /// Of the next write. It outlives a failed try, so that the next try can recognise it.
    pub(crate) next_token: String,
    /// How much of the history was there before.
    pub(crate) known: usize,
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

    /// Makes the next write report the whole history to the relay.
    pub fn report_afresh(&mut self) {
        self.known = 0;
    }
}

pub(super) fn new_token() -> String {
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
