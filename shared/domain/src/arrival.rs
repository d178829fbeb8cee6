//! How an input reached Tocsin. A dead letter keeps this, so that a replay reads the input alike.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::time::Time;

/// What is known about an input besides its body. Envelopes nearer the publisher override it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrival {
    /// Stands in for the id of an event that has none.
    pub id: Option<String>,
    /// Stands in for its time, when judging its age.
    pub time: Option<Time>,
    /// The catalog source it is known to have come from.
    pub source: Option<String>,
    /// The address that delivered it: the outermost envelope's.
    pub via: Option<Via>,
    /// Whether it came by a queue, where only AWS credentials get it, and not by HTTP.
    pub queued: bool,
    /// The tenant of an event that names none.
    pub tenant: Option<String>,
    /// Message attributes or headers, under lower-case names.
    pub attributes: BTreeMap<String, String>,
    /// CloudEvents attributes that the envelopes supply, for bare data.
    pub supplied: BTreeMap<String, String>,
}

impl Arrival {
    /// Attributes are kept with a dead letter, so only a bounded number of short ones are read.
    pub fn add_attribute(&mut self, name: &str, value: &str) {
        if name.len() + value.len() <= 2048 && self.attributes.len() < 100 {
            self.attributes.insert(name.to_lowercase(), value.to_owned());
        }
    }

    pub fn supply(&mut self, name: &str, value: Option<&str>) {
        if let Some(value) = value.filter(|value| (1..=2048).contains(&value.len())) {
            self.supplied.insert(name.to_owned(), value.to_owned());
        }
    }

    /// Takes the id and time of an envelope that is nearer the publisher than those before it.
    pub fn enter(&mut self, id: Option<&str>, time: Option<&str>) {
        let id = id.filter(|id| (1..=2048).contains(&id.len()));
        self.id = id.map(str::to_owned).or(self.id.take());
        self.time = time.and_then(|time| time.parse().ok()).or(self.time);
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Topic(String),
    /// An EventBridge event does not name its bus, so this is its `source`.
    Bus(String),
    Exchange(String),
}

impl Via {
    pub fn address(&self) -> &str {
        let (Self::Topic(address) | Self::Bus(address) | Self::Exchange(address)) = self;
        address
    }
}
