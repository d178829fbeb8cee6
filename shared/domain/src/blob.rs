//! A value that may be too large to be stored inside its record.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// JSON that is kept in its record when small, and in immutable chunks beside it when not.
#[derive(Clone, Serialize, Deserialize)]
pub enum Blob {
    #[serde(rename = "j")]
    Inline(Box<RawValue>),
    #[serde(rename = "chunks")]
    Chunked {
        #[serde(rename = "digest")]
        hash: String,
        count: usize,
    },
}

impl Blob {
    pub fn is_inline(&self) -> bool {
        matches!(self, Blob::Inline(_))
    }
}
