//! Times as the API writes and reads them.

use serde::{Deserialize, Serialize};
use tocsin_domain::time::{InvalidTime, Time};

/// A time, as RFC 3339.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(as = Stamp, value_type = String, format = DateTime)]
pub struct Timestamp(pub Time);

impl TryFrom<String> for Timestamp {
    type Error = InvalidTime;
    fn try_from(text: String) -> std::result::Result<Self, InvalidTime> {
        text.parse().map(Timestamp)
    }
}

impl From<Timestamp> for String {
    fn from(timestamp: Timestamp) -> String {
        timestamp.0.to_string()
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Time {
        timestamp.0
    }
}
