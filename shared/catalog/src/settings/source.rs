//! A source: an address that events arrive from, and how to read what arrives there.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    arrival::Via,
    json::{Fields, Json},
    secrets::SecretName,
};

use crate::{
    signature::Scheme,
    template::{Expression, TemplateError, TemplateScope},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    pub topic: Option<Topic>,
    /// An EventBridge bus, by name or ARN.
    pub bus: Option<String>,
    /// The values of `source` to take from the bus. By default, this source's name.
    bus_sources: Vec<String>,
    pub exchange: Option<String>,
    pub webhook: Option<SignedBy>,
    /// Takes what is put on the intake queue and names no source.
    pub direct: bool,
    pub filter: Filter,
    /// Types, or patterns, that are counted and dropped.
    pub ignore: Vec<String>,
    pub map: Mapping,
}

/// What an environment can change about a source.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Addresses {
    topic: Option<Topic>,
    bus: Option<String>,
    exchange: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedBy {
    pub scheme: Scheme,
    pub secret: SecretName,
}

/// Whether SNS or EventBridge passes on only the declared types, and where SNS finds the type.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected true, \"body.PATH\" or \"attributes.NAME\"")]
pub enum Filter {
    Usual(bool),
    On(String),
}

impl Default for Filter {
    fn default() -> Self {
        Filter::Usual(false)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidSource {
    #[error("a topic is an ARN, like arn:aws:sns:eu-west-1:123456789012:orders")]
    Topic,
    #[error("`filter` is true, \"body.PATH\" or \"attributes.NAME\"")]
    Filter,
    #[error("map of `{0}`: {1}")]
    Expression(&'static str, TemplateError),
    #[error(
        "map of `{0}` sees `body` and `attributes`, not `{1}`; a fixed value goes in quotes, like \
         \"'{1}'\""
    )]
    UnknownVariable(&'static str, String),
}

/// Why a source's `map` gives no event.
#[derive(Debug, thiserror::Error)]
pub enum MapError {
    #[error("the map of `{0}` fails: {1}")]
    Fails(&'static str, TemplateError),
    #[error("its {0} is missing: `{1}` is null")]
    Missing(&'static str, String),
}

impl Source {
    pub fn bus_sources<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let listed = self.bus_sources.iter().map(String::as_str);
        listed.chain(self.bus_sources.is_empty().then_some(name)).collect()
    }

    /// The topic's ARN, the bus and the exchange, where it has them.
    pub fn addresses(&self) -> Vec<&str> {
        let topic = self.topic.as_ref().map(Topic::arn);
        [topic, self.bus.as_deref(), self.exchange.as_deref()].into_iter().flatten().collect()
    }

    pub(crate) fn is_at(&self, name: &str, via: &Via) -> bool {
        match via {
            Via::Topic(arn) => self.topic.as_ref().is_some_and(|topic| topic.arn() == arn),
            Via::Bus(source) => self.bus_sources(name).contains(&source.as_str()),
            Via::Exchange(exchange) => self.exchange.as_ref() == Some(exchange),
        }
    }

    pub(crate) fn has_address_like(&self, via: &Via) -> bool {
        match via {
            Via::Topic(_) => self.topic.is_some(),
            Via::Bus(_) => self.bus.is_some(),
            Via::Exchange(_) => self.exchange.is_some(),
        }
    }

    pub(super) fn move_to(&mut self, Addresses { topic, bus, exchange }: Addresses) {
        (self.topic, self.bus, self.exchange) = (topic, bus, exchange);
    }

    pub fn check(&self) -> Result<(), InvalidSource> {
        if let Filter::On(place) = &self.filter
            && !matches!(place.split_once('.'), Some(("body" | "attributes", _)))
        {
            return Err(InvalidSource::Filter);
        }
        for (name, expression) in self.map.entries() {
            let paths =
                expression.check().map_err(|error| InvalidSource::Expression(name, error))?;
            let is_known = |path: &&String| {
                matches!(path.split('.').next(), Some("body" | "attributes" | "headers"))
            };
            if let Some(path) = paths.iter().find(|path| !is_known(path)) {
                return Err(InvalidSource::UnknownVariable(name, path.clone()));
            }
        }
        Ok(())
    }
}

/// Expressions over `body` and `attributes` that give an event's attributes.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    id: Option<Expression>,
    r#type: Option<Expression>,
    tenant: Option<Expression>,
    version: Option<Expression>,
    correlation: Option<Expression>,
    time: Option<Expression>,
    data: Option<Expression>,
}

impl Mapping {
    pub fn is_empty(&self) -> bool {
        self.entries().next().is_none()
    }

    pub fn gives_type(&self) -> bool {
        self.r#type.is_some()
    }

    /// A value that is missing leaves the attribute as the envelope gave it. If the envelope gave no
    /// tenant or type either, that is an error: a default would file the event in the wrong place.
    pub fn apply(&self, scope: &TemplateScope, fields: &mut Fields) -> Result<(), MapError> {
        for (name, expression) in self.entries() {
            let value = match expression.evaluate(scope) {
                Err(error) if error.missing => Json::Null,
                value => value.map_err(|error| MapError::Fails(name, error))?,
            };
            if value != Json::Null {
                fields.insert(name.to_owned(), value);
            } else if matches!(name, "tenant" | "type") && !fields.contains_key(name) {
                return Err(MapError::Missing(name, expression.source().to_owned()));
            }
        }
        Ok(())
    }

    fn entries(&self) -> impl Iterator<Item = (&'static str, &Expression)> {
        let entries = [
            ("id", &self.id),
            ("type", &self.r#type),
            ("tenant", &self.tenant),
            ("dataversion", &self.version),
            ("correlationid", &self.correlation),
            ("time", &self.time),
            ("data", &self.data),
        ];
        entries.into_iter().filter_map(|(name, expression)| Some((name, expression.as_ref()?)))
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Topic(String);

impl Topic {
    pub fn arn(&self) -> &str {
        &self.0
    }

    pub fn region(&self) -> &str {
        self.0.split(':').nth(3).unwrap_or_default()
    }

    pub fn is_fifo(&self) -> bool {
        self.0.ends_with(".fifo")
    }
}

impl TryFrom<String> for Topic {
    type Error = InvalidSource;
    fn try_from(arn: String) -> Result<Self, Self::Error> {
        let plain = arn.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":-_.".contains(&byte));
        match arn.split(':').collect::<Vec<_>>()[..] {
            ["arn", _, "sns", region, _, name]
                if plain && !region.is_empty() && !name.is_empty() =>
            {
                Ok(Topic(arn))
            }
            _ => Err(InvalidSource::Topic),
        }
    }
}
