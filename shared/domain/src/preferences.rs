//! What someone wants to hear of, and what no one may be sent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{address::Address, channel::Channel, text::shorten, time::Time};

pub const ANY: &str = "*";

/// By category, then by channel. Either may be `*`, and the more exact entry wins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preferences(pub BTreeMap<String, BTreeMap<String, bool>>);

impl Preferences {
    pub fn choice(&self, category: &str, channel: Channel) -> Option<bool> {
        let channel = channel.to_string();
        let within = |category| {
            self.0.get(category).and_then(|channels| channels.get(&channel).or(channels.get(ANY)))
        };
        within(category).or(within(ANY)).copied()
    }

    pub fn set(&mut self, category: &str, channel: Channel, wanted: bool) {
        self.0.entry(category.to_owned()).or_default().insert(channel.to_string(), wanted);
    }
}

/// An address that is not sent to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Suppression {
    /// `None` holds for every tenant.
    pub tenant: Option<String>,
    /// A hash of the address, which outlasts the address being erased.
    pub id: String,
    pub address: Option<String>,
    pub cause: SuppressionCause,
    pub detail: String,
    pub at: Time,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = Cause)]
pub enum SuppressionCause {
    Bounce,
    Complaint,
    /// A webhook, Slack or push endpoint said that it no longer exists.
    Gone,
    Operator,
}

impl Suppression {
    pub fn new(
        tenant: Option<&str>,
        address: &Address,
        cause: SuppressionCause,
        detail: &str,
        at: Time,
    ) -> Self {
        let (tenant, detail) = (tenant.map(str::to_owned), shorten(detail, 300));
        Suppression {
            tenant,
            id: address.fingerprint(),
            address: Some(address.expose().to_owned()),
            cause,
            detail,
            at,
        }
    }
}
