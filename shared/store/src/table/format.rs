//! Versions of the stored format. Every item's JSON is read here, so this is where an item of an
//! older format is upgraded.

use serde::de::DeserializeOwned;
use tocsin_domain::id::ItemKey;

use crate::{Result, StoreError};

/// The version that this release writes, and the newest that it reads.
pub(crate) const FORMAT: u32 = 1;

pub(super) fn read_item<T: DeserializeOwned>(key: &ItemKey, format: u32, json: &str) -> Result<T> {
    if format > FORMAT {
        return Err(StoreError::Newer(key.clone(), format));
    }
    serde_json::from_str(json).map_err(|error| StoreError::Unreadable(key.clone(), error.column()))
}
