//! An event type with its schemas and rules, ready to use.

mod schema;
mod templates;
mod upcast;

use std::collections::BTreeMap;

pub use schema::{Schema, SchemaError};
use serde::{Deserialize, Serialize};
pub use templates::{RenderError, Templates};
use tocsin_domain::{
    channel::Channel,
    message::Closing,
    time::{Delay, Period},
};
pub use upcast::{Upcast, UpcastError};

use crate::template::Expression;

#[derive(Serialize, Deserialize)]
pub struct EventType {
    pub name: String,
    pub source: String,
    pub schemas: BTreeMap<u32, Schema>,
    /// By the version that each one leads to.
    pub upcasts: BTreeMap<u32, Upcast>,
    pub order: Option<Ordering>,
    /// Silence for longer than this raises an alarm.
    pub expect_every: Option<Period>,
    /// On an exchange, if that is not the type's name.
    pub routing_key: Option<String>,
    pub sensitive: bool,
    /// Created or updated before the rules run.
    pub recipient: Option<Expression>,
    /// The cancel keys whose messages it cancels.
    pub cancels: Vec<Expression>,
    pub rules: Vec<Rule>,
}

#[derive(Serialize, Deserialize)]
pub struct Ordering {
    pub key: Expression,
    pub sequence: Expression,
}

/// One `[[notify]]` table: who hears of an event, on which channels, in what words.
#[derive(Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub to: Expression,
    pub when: Option<Expression>,
    /// A `when` that reads `recipient`, in place of that one.
    pub condition: Option<Expression>,
    /// The name of another rule of the type.
    pub unless_read: Option<String>,
    pub channels: Vec<Channel>,
    pub at_most_once: bool,
    pub templates: Templates,
    /// Who is left out, such as the person who acted.
    pub except: Option<Expression>,
    pub category: Option<String>,
    pub urgent: bool,
    pub delay: Option<Delay>,
    pub send_at: Option<Expression>,
    pub expires: Option<Period>,
    pub cancel_key: Option<Expression>,
    pub digest: Option<DigestRule>,
    pub throttle: Option<ThrottleRule>,
    pub fallback: Vec<Channel>,
    pub escalate: Option<Escalation>,
}

impl Rule {
    /// Every channel that it can send on, overrides aside.
    pub fn all_channels(&self) -> impl Iterator<Item = Channel> {
        let escalation = self.escalate.iter().flat_map(|escalate| &escalate.channels);
        self.channels.iter().chain(&self.fallback).chain(escalation).copied()
    }
}

#[derive(Serialize, Deserialize)]
pub struct DigestRule {
    pub closing: Closing,
    pub key: Option<Expression>,
}

/// `E` is an expression, or its source as it stands in the file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ThrottleRule<E = Expression> {
    pub limit: usize,
    pub per: Period,
    pub key: Option<E>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escalation<E = Expression> {
    pub after: Period,
    pub channels: Vec<Channel>,
    pub to: Option<E>,
}
