//! What a message is, apart from what has become of it.

use serde::{Deserialize, Serialize};

use super::DeliveryOptions;
use crate::{channel::Channel, id::MessageId, recipient::Audience};

/// A message's place among those that must not overtake one another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub lane: String,
    /// Padded, so that it sorts as text.
    pub sequence: String,
}

/// What a rule decided should be sent. Fixed for the life of the message.
#[derive(Clone, Serialize, Deserialize)]
pub struct MessageSpec {
    #[serde(rename = "i")]
    pub id: MessageId,
    #[serde(rename = "r")]
    pub rule: String,
    #[serde(rename = "c")]
    pub channel: Channel,
    pub to: Audience,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_most_once: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<Order>,
    #[serde(rename = "terms", default, skip_serializing_if = "DeliveryOptions::is_empty")]
    pub options: DeliveryOptions,
}

impl MessageSpec {
    /// Whether others must be able to find it before it is attempted.
    pub fn is_on_rosters(&self) -> bool {
        self.order.is_some() || self.options.digest.is_some() || self.options.cancel.is_some()
    }
}
