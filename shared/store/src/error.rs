//! What can go wrong with the table.

use aws_sdk_dynamodb::error::SdkError;
use tocsin_domain::id::ItemKey;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// Breakage. Losing a race is not an error; see [`crate::Race`].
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
    Newer(ItemKey, u32),
    /// Says where, and not what: the text may be a payload.
    #[error("item {0} cannot be read, at character {1}")]
    Unreadable(ItemKey, usize),
    #[error("item {0} should exist and does not")]
    Missing(ItemKey),
}

pub(crate) fn failed_to<E: std::error::Error + Send + Sync + 'static>(
    operation: &'static str,
) -> impl Fn(SdkError<E>) -> StoreError {
    move |error| StoreError::Table { operation, source: error.into() }
}

impl StoreError {
    /// Whether the table answered, and the trouble is with one item.
    pub fn is_undecodable(&self) -> bool {
        matches!(self, StoreError::Newer(..) | StoreError::Unreadable(..))
    }
}
