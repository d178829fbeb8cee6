//! An event type with its schemas and rules, ready to use.

use std::{collections::BTreeMap, sync::OnceLock};

use jsonschema::Validator;
use serde::{Deserialize, Serialize};

use super::upcast::Upcast;
use crate::{
    channel::Channel,
    clock::Period,
    json::Json,
    template::{Expression, Part, Scope, Template},
    text::shorten,
};

/// The largest inbox message, in bytes. It is stored in the message's record.
const MAX_INBOX: usize = 32 * 1024;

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
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Wording(pub Vec<Template>);

/// What is said in one message. Has no `Debug`, because it holds payloads.
#[derive(Clone, Default)]
pub struct Content {
    pub subject: Option<String>,
    /// Plain text or, for a webhook, JSON.
    pub body: Option<String>,
    pub html: Option<String>,
}

impl Wording {
    /// The template that `channel` cannot do without, if it is absent.
    pub fn lacks(&self, channel: Channel) -> Option<Part> {
        let needed: &[Part] = match channel {
            Channel::Email if self.get(Part::Html).is_some() => &[Part::Subject],
            Channel::Email => &[Part::Subject, Part::Body],
            Channel::Sms | Channel::Inbox => &[Part::Body],
            Channel::Webhook => &[],
        };
        needed.iter().copied().find(|part| self.get(*part).is_none())
    }

    /// Renders only what `channel` uses, so a fault in the HTML cannot fail an SMS.
    pub fn render(&self, channel: Channel, scope: &Scope) -> Result<Content, String> {
        let part = |part: Part| {
            let text = self.get(part).map(|template| template.render(scope)).transpose();
            text.map_err(|error| format!("{}: {error}", part.name()))
        };
        let mut content = Content::default();
        if channel == Channel::Webhook {
            content.body = part(Part::Json)?.or_else(|| Some(scope.event_json().to_string()));
            return Ok(content);
        }
        content.body = part(Part::Body)?;
        if channel != Channel::Sms {
            content.subject = part(Part::Subject)?;
        }
        if channel == Channel::Email {
            content.html = part(Part::Html)?;
        }
        let size: usize = content.subject.iter().chain(&content.body).map(String::len).sum();
        if channel == Channel::Inbox && size > MAX_INBOX {
            return Err(format!("an inbox message holds {MAX_INBOX} bytes; this has {size}"));
        }
        Ok(content)
    }

    fn get(&self, part: Part) -> Option<&Template> {
        self.0.iter().find(|template| template.part == part)
    }
}
