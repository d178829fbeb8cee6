//! The options that a rule gives its messages. Most messages have none, and then store none.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Timing;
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
    /// The end of its delay, or of its digest's window. For a replayed event it can be in the past.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancel: Option<Cancellable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digestible>,
    /// Until it has been counted.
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
    /// In place of `not_before`, if that depends on the recipient's zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<Timing>,
    /// How long after its turn it expires, if that turn is not known in advance. `expires` is then set from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<Period>,
    /// A `when` that reads the recipient, and so is asked for each one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Their members are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub except_groups: Vec<String>,
    /// It is left out if any of these was read or archived.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unless_read: Vec<MessageId>,
}

impl DeliveryOptions {
    pub fn is_empty(&self) -> bool {
        *self == DeliveryOptions::default()
    }

    /// The time that gives it its place among others. A local time is read as UTC.
    pub fn nominal_start(&self) -> Option<Time> {
        self.not_before.or_else(|| Some(self.local.as_ref()?.in_zone(&TimeZone::UTC).opens))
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
    /// When its delay ends. Absent from a digest with no other timing, which opens when it is made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opens: Option<Time>,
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
    /// When an escalation goes, once that is known. The messages that it follows may expire sooner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<Time>,
}
