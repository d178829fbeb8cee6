//! What someone wants to hear of, and what no one may be sent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{channel::Channel, clock::Time, text::name_of};

pub const ANY: &str = "*";

/// By category, then by channel. Either may be `*`, and the more exact entry wins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(example = json!({"marketing": {"*": false}, "orders": {"sms": false}}))]
pub struct Preferences(pub BTreeMap<String, BTreeMap<String, bool>>);

impl Preferences {
    pub fn choice(&self, category: &str, channel: Channel) -> Option<bool> {
        let channel = name_of(channel);
        let within = |category| {
            self.0.get(category).and_then(|channels| channels.get(&channel).or(channels.get(ANY)))
        };
        within(category).or(within(ANY)).copied()
    }

    pub fn set(&mut self, category: &str, channel: Channel, wanted: bool) {
        self.0.entry(category.to_owned()).or_default().insert(name_of(channel), wanted);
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
    pub cause: Cause,
    pub detail: String,
    pub at: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Bounce,
    Complaint,
    /// A webhook, Slack or push endpoint said that it no longer exists.
    Gone,
    Operator,
}

impl Suppression {
    pub fn new(
        tenant: Option<&str>,
        address: &crate::recipient::Address,
        cause: Cause,
        detail: &str,
        at: Time,
    ) -> Self {
        let (tenant, detail) = (tenant.map(str::to_owned), crate::text::shorten(detail, 300));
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
