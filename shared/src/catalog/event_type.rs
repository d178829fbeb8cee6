//! An event type with its schemas and rules, ready to use.

use std::{collections::BTreeMap, sync::OnceLock};

use jsonschema::Validator;
use serde::{Deserialize, Serialize};

use super::{Wording, upcast::Upcast};
use crate::{channel::Channel, clock::Period, json::Json, template::Expression, text::shorten};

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

/// A JSON Schema, compiled on first use. It never fetches a reference.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    pub document: serde_json::Value,
    #[serde(skip)]
    compiled: OnceLock<Result<Validator, String>>,
}

impl Schema {
    pub fn new(document: serde_json::Value) -> Result<Self, String> {
        let schema = Schema { document, compiled: OnceLock::new() };
        schema.validator()?;
        Ok(schema)
    }

    /// Says where `data` breaks the schema, without quoting its values.
    pub fn check(&self, data: &Json) -> Result<(), String> {
        let data = serde_json::from_str(&data.to_string()).map_err(|e| format!("data: {e}"))?;
        let validator = self.validator()?;
        if validator.is_valid(&data) {
            return Ok(());
        }
        let describe = |error: jsonschema::ValidationError| {
            format!("data{}: {}", error.instance_path(), shorten(&error.masked().to_string(), 200))
        };
        Err(validator.iter_errors(&data).take(5).map(describe).collect::<Vec<_>>().join("; "))
    }

    fn validator(&self) -> Result<&Validator, String> {
        let compile = || jsonschema::validator_for(&self.document).map_err(|e| e.to_string());
        self.compiled.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}

/// One `[[notify]]` table: who hears of an event, on which channels, in what words.
#[derive(Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub to: Expression,
    pub when: Option<Expression>,
    pub channels: Vec<Channel>,
    pub at_most_once: bool,
    pub wording: Wording,
    /// Who is left out, such as the person who acted.
    pub except: Option<Expression>,
    pub category: Option<String>,
    pub urgent: bool,
    pub delay: Option<Period>,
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

/// `E` is an expression, or its source as it stands in the file.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DigestRule<E = Expression> {
    pub window: Period,
    pub key: Option<E>,
}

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
