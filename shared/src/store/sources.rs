//! What is known of sources besides their events: their bridges, and what they are expected to send.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Item, Key, Result, Stored, Table};
use crate::{catalog::Catalog, clock::Time, id::Digest};

/// The last heartbeat of the bridge that serves a source.
#[derive(Serialize, Deserialize)]
pub struct Bridge {
    pub source: String,
    /// When it last said that it was consuming.
    pub connected: Option<Time>,
    /// What it last bound. A broker cannot be asked, and a type that is gone must be unbound.
    pub bindings: Vec<Binding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    pub exchange: String,
    pub routing_key: String,
}

impl Bridge {
    pub fn key_of(source: &str) -> Key {
        Key::new("bridge", Digest::of(&[source]).hex(16))
    }
}

impl Item for Bridge {
    fn key(&self) -> Key {
        Bridge::key_of(&self.source)
    }
}

/// Since when each `expect_every` has been in the catalog, for types that have never arrived.
#[derive(Default, Serialize, Deserialize)]
pub struct Expectations(BTreeMap<String, Time>);

impl Item for Expectations {
    fn key(&self) -> Key {
        Key::new("catalog", "expectations")
    }
}

fn name(source: &str, kind: &str) -> String {
    Digest::of(&[source, kind]).hex(8)
}

impl Expectations {
    pub fn since(&self, source: &str, kind: &str) -> Option<Time> {
        self.0.get(&name(source, kind)).copied()
    }
}

impl Table {
    pub async fn expectations(&self) -> Result<Stored<Expectations>> {
        self.get_or(Expectations::default()).await
    }

    pub(super) async fn note_expectations(&self, catalog: &Catalog) -> Result<()> {
        let note = |known: &mut Expectations| {
            let expected = catalog.event_types().filter(|kind| kind.expect_every.is_some());
            let since = |kind: &crate::catalog::EventType| {
                known.since(&kind.source, &kind.name).unwrap_or(self.now())
            };
            let current =
                expected.map(|kind| (name(&kind.source, &kind.name), since(kind))).collect();
            std::mem::replace(&mut known.0, current) != known.0
        };
        self.update(&mut self.expectations().await?, note).await
    }
}
