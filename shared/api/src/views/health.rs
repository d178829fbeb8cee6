//! Health as the API shows it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Serialize, ToSchema)]
pub struct Alive {
    pub status: &'static str,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Now {
    pub now: Timestamp,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthReport {
    pub healthy: bool,
    pub problems: Vec<String>,
    pub oldest_due_at: Option<Timestamp>,
    pub scheduler_ran_at: Option<Timestamp>,
    /// How old the oldest outcome that may be unpublished is. Up to a minute is normal.
    pub outbox_lag_seconds: u64,
    pub open_breakers: Vec<OpenBreaker>,
    /// Counted up to 1,000.
    pub dead_letters: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct OpenBreaker {
    pub id: String,
    pub provider: String,
    /// Set for a webhook endpoint, or for a tenant's own sender.
    pub tenant: Option<String>,
    pub since: Option<Timestamp>,
}
