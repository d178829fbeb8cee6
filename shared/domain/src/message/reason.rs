//! Why a message is waiting, or ended without being sent.

use serde::{Deserialize, Serialize};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[schema(as = MessageReason)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    // Waiting.
    Retry,
    BreakerOpen,
    Throttled,
    RateLimit,
    QuietHours,
    Ordering,
    Deploying,
    Delay,
    Digest,
    Following,
    Paused,
    // Failed.
    RetriesExhausted,
    Rejected,
    UnknownResult,
    HeldTooLong,
    Template,
    UnknownRecipient,
    InvalidRecipient,
    EndpointDisabled,
    RuleRemoved,
    Bounced,
    // Skipped.
    NoAddress,
    NotAllowed,
    Superseded,
    OptedOut,
    Suppressed,
    ChannelDisabled,
    OverLimit,
    Expired,
    Digested,
    NotNeeded,
    Excluded,
    AlreadyRead,
    // Cancelled.
    Discarded,
    Cancelled,
    Erased,
}

impl Reason {
    /// Whether a message is skipped for want of a way to the recipient, and not by anyone's wish.
    pub fn is_unreachable(self) -> bool {
        matches!(
            self,
            Reason::NoAddress | Reason::Suppressed | Reason::NotAllowed | Reason::ChannelDisabled
        )
    }
}
