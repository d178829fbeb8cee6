//! What failures have in common.

use serde::{Deserialize, Serialize};
use tocsin_core::operations::{CauseTotals, FailureCause};
use tocsin_domain::channel::Channel;
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Causes {
    /// The largest first.
    pub causes: Vec<CauseView>,
    /// False if only the newest 5,000 were counted.
    pub complete: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = FailureCause)]
pub struct CauseView {
    pub count: usize,
    pub reason: String,
    pub r#type: Option<String>,
    pub channel: Option<Channel>,
    /// Of the newest.
    pub detail: String,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

impl Causes {
    pub(crate) fn new(causes: Vec<(FailureCause, CauseTotals)>, complete: bool) -> Self {
        let view = |(cause, totals): (FailureCause, CauseTotals)| CauseView {
            count: totals.count,
            reason: cause.reason,
            r#type: cause.kind,
            channel: cause.channel,
            detail: totals.detail,
            first_at: Timestamp(totals.first),
            last_at: Timestamp(totals.last),
        };
        Causes { causes: causes.into_iter().map(view).collect(), complete }
    }
}
