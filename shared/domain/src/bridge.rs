//! What is known of the bridge that brings a source's events from a broker.

use serde::{Deserialize, Serialize};

use crate::time::Time;

/// What the bridge for a source last reported.
#[derive(Serialize, Deserialize)]
pub struct Bridge {
    pub source: String,
    /// When it last said that it was consuming.
    pub connected: Option<Time>,
    /// What it last bound. A broker cannot be asked, and a type that is gone must be unbound.
    pub bindings: Vec<Binding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub exchange: String,
    pub routing_key: String,
}
