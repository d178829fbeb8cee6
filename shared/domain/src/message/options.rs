//! The options that a rule gives its messages. Most messages have none, and then store none.

use serde::{Deserialize, Serialize};

use crate::{
    id::MessageId,
    time::{Period, Time},
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeliveryOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub urgent: bool,
    /// The end of its delay, or of its digest's window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancel: Option<Cancellable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digestible>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle: Option<Throttle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<Follows>,
    /// The fallbacks to wake when it ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wakes: Vec<MessageId>,
    /// The group through which it reaches its recipient.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

impl DeliveryOptions {
    pub fn is_empty(&self) -> bool {
        *self == DeliveryOptions::default()
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cancellable {
    /// A hash of the tenant and the cancel key.
    pub roster: String,
    /// Only a cancellation from after this applies.
    pub since: Moment,
}

/// Puts events in one order, also when they have the same time. Of two that would each cancel the
/// other's messages, only one then does.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub time: Time,
    pub arrived: Time,
    pub event: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Digestible {
    /// A hash of everything that the messages of one digest have in common.
    pub roster: String,
    /// Of its event's payload.
    pub bytes: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Throttle {
    /// A hash of the rule, the recipient and the channel.
    pub counter: String,
    pub limit: usize,
    pub per: Period,
}

/// A message that is sent only if others did not get through.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Follows {
    pub messages: Vec<MessageId>,
    /// An escalation goes if none was read in this time. Without it, a fallback goes if none was sent.
    pub unread_after: Option<Period>,
}
