//! Brings an event of an old version up to the newest, so that templates are written once.
//!
//! What is stored is the event as it came. It is upcast each time it is read, so a message that
//! waits through a deploy still fits the templates.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tocsin_domain::{event::Event, json::Json};

use super::EventType;
use crate::template::{Expression, TemplateError, TemplateScope};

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

#[derive(Debug, thiserror::Error)]
pub enum UpcastError {
    #[error("`{0}`: {1}")]
    Invalid(String, TemplateError),
    #[error("the upcast to v{0} fails at `{1}`: {2}")]
    Fails(u32, String, TemplateError),
}

fn steps(path: &str) -> Vec<&str> {
    path.split('.').collect()
}

impl Upcast {
    pub fn check(&self) -> Result<(), UpcastError> {
        self.set.iter().try_for_each(|(path, expression)| {
            expression.check().map(drop).map_err(|error| UpcastError::Invalid(path.clone(), error))
        })
    }

    fn apply(&self, event: &Event, version: u32) -> Result<Json, UpcastError> {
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
            let value = expression.evaluate(&TemplateScope::of(event));
            let value = value.map_err(|error| UpcastError::Fails(version, path.clone(), error))?;
            data.set(&steps(path), Some(value));
        }
        Ok(data)
    }
}

impl EventType {
    pub fn upcast(&self, mut event: Event) -> Result<Event, UpcastError> {
        let from = event.meta.version.unwrap_or(0);
        for (version, upcast) in self.upcasts.iter().filter(|(version, _)| from < **version) {
            event.data = upcast.apply(&event, *version)?;
            event.meta.version = Some(*version);
        }
        Ok(event)
    }

    /// The versions in which rules and templates can meet an event.
    pub fn versions_seen(&self) -> impl Iterator<Item = u32> {
        let last_upcast = self.upcasts.keys().last().copied().unwrap_or(0);
        self.schemas.keys().copied().filter(move |version| *version >= last_upcast)
    }
}
