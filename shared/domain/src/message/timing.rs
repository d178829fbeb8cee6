//! When a message's own rule lets it go.

use std::time::Duration;

use jiff::{civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{
    calendar::{self, Calendar},
    time::{Delay, Period, Time},
};

/// How long an ordered event from a standard queue waits for earlier ones that it has overtaken.
pub const ORDER_GRACE: Duration = Duration::from_secs(5);

/// A message stores this only if it depends on the recipient's zone. Otherwise it stores the result.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub earliest: Time,
    /// A `send_at` with no offset, and the delay from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<(DateTime, Delay)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Closing>,
}

/// When a digest's window closes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closing {
    After(Period),
    At(Calendar),
}

#[derive(Clone, Copy)]
pub struct Window {
    /// When any delay ends. From then on, a digest can take the message's event along.
    pub opens: Time,
    /// The same, unless there is a digest.
    pub closes: Time,
    /// The same again, unless the time that was asked for had passed when the event came.
    pub expiry_counts_from: Time,
}

impl Timing {
    pub fn depends_on_zone(&self) -> bool {
        self.local.is_some() || matches!(self.digest, Some(Closing::At(_)))
    }

    pub fn in_zone(&self, zone: &TimeZone) -> Window {
        let local = self.local.and_then(|(at, delay)| Some(calendar::instant(at, zone)? + delay));
        let opens = local.unwrap_or(self.earliest).max(self.earliest);
        let closes = match &self.digest {
            None => opens,
            Some(Closing::After(window)) => opens + window.0,
            Some(Closing::At(calendar)) => calendar.next_after(opens, zone),
        };
        let expiry_counts_from = local.filter(|_| self.digest.is_none()).unwrap_or(closes);
        Window { opens, closes, expiry_counts_from }
    }
}
