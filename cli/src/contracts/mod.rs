//! Finds contract drift before a deploy: between templates and schemas, between two copies of a
//! catalog, and between a catalog and the services around it.

mod asyncapi;
mod breaking;
mod estate;
mod import;
mod map;
mod shape;

pub use breaking::breaking_changes;
pub use estate::{Edge, Estate, Findings};
pub use import::{Import, import};
pub use map::{to_asyncapi, to_mermaid};

use crate::catalog::{Fault, Loaded};

/// Each place where a rule reads a field that a schema of its type does not have.
pub fn unknown_fields(loaded: &Loaded) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (declaration, event_type) in loaded.types() {
        for (path, place) in &declaration.reads {
            let lacking: Vec<_> = (event_type.versions_seen())
                .filter_map(|version| {
                    Some((version, shape::lacks(&event_type.schemas[&version].document, path)?))
                })
                .collect();
            // A field that only some versions have may be guarded by `default` or `if`.
            let is_guarded = ["default", "{% if", " is defined", " or "].iter().any(|guard| {
                place.text.lines().nth(place.line() - 1).is_some_and(|line| line.contains(guard))
            });
            let is_excused = is_guarded && lacking.len() < event_type.versions_seen().count();
            if let Some((version, hint)) = lacking.last().filter(|_| !is_excused) {
                let message = format!("v{version}.schema.json has no `data.{path}`{hint}");
                faults.push(Fault { message, ..place.clone() });
            }
        }
    }
    faults
}
