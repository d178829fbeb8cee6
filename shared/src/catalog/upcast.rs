//! Brings an event of an old version up to the newest, so that templates are written once.
//!
//! What is stored is the event as it came. It is upcast each time it is read, so a message that
//! waits through a deploy still fits the templates.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::EventType;
use crate::{
    event::Event,
    json::Json,
    template::{Expression, Scope},
};

/// From one version to the next. Paths are dotted, and below `data`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Upcast {
    /// From an old path to a new one. A field that is absent stays absent.
    rename: IndexMap<String, String>,
    /// Expressions see `data` as it was before this upcast.
    set: IndexMap<String, Expression>,
    remove: Vec<String>,
}

fn steps(path: &str) -> Vec<&str> {
    path.split('.').collect()
}

impl Upcast {
    pub(in crate::catalog) fn check(&self) -> Result<(), String> {
        self.set.iter().try_for_each(|(path, expression)| {
            expression.check().map(drop).map_err(|error| format!("`{path}`: {error}"))
        })
    }

    fn apply(&self, event: &Event) -> Result<Json, String> {
        let mut data = event.data.clone();
        for path in self.rename.keys().chain(&self.remove) {
            data.set(&steps(path), None);
        }
        for (from, to) in &self.rename {
            if let Some(value) = event.data.at(&steps(from)) {
                data.set(&steps(to), Some(value.clone()));
            }
        }
        for (path, expression) in &self.set {
            let value = expression.evaluate(&Scope::of(event));
            data.set(&steps(path), Some(value.map_err(|error| format!("`{path}`: {error}"))?));
        }
        Ok(data)
    }
}

impl EventType {
    pub fn upcast(&self, mut event: Event) -> Result<Event, String> {
        let from = event.head.version.unwrap_or(0);
        for (version, upcast) in self.upcasts.iter().filter(|(version, _)| from < **version) {
            event.data = upcast
                .apply(&event)
                .map_err(|why| format!("the upcast to v{version} fails at {why}"))?;
            event.head.version = Some(*version);
        }
        Ok(event)
    }

    /// The versions in which rules and templates can meet an event.
    pub fn versions_seen(&self) -> impl Iterator<Item = u32> {
        let last_upcast = self.upcasts.keys().last().copied().unwrap_or(0);
        self.schemas.keys().copied().filter(move |version| *version >= last_upcast)
    }
}
