//! A whole catalog.
//!
//! The command line reads and checks the folder. What a function carries is the packed form, one
//! file in which each event type stays unparsed until an event of that type arrives.

use std::{collections::BTreeMap, sync::OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tocsin_domain::{event::EventMeta, text::fits};

use crate::{
    event_type::{EventType, Rule},
    settings::Settings,
    template::Partials,
};

#[derive(Serialize, Deserialize)]
pub struct Catalog {
    pub settings: Settings,
    /// By type name. Different sources may use the same one.
    pub(crate) types: BTreeMap<String, Vec<Packed>>,
    /// How many rules there are, each with its templates.
    pub rules: usize,
    #[serde(default)]
    pub has_urgent_rules: bool,
    #[serde(default)]
    pub partials: Partials,
    /// For previews, so only `admin` is given them.
    #[serde(default, skip_serializing)]
    pub examples: Vec<Example>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Packed {
    source: String,
    packed: Box<RawValue>,
    #[serde(skip)]
    unpacked: OnceLock<EventType>,
}

impl Packed {
    fn get(&self) -> &EventType {
        let unpack = || serde_json::from_str(self.packed.get()).expect("packed by this release");
        self.unpacked.get_or_init(unpack)
    }
}

impl Catalog {
    pub fn new(settings: Settings, partials: Partials, event_types: Vec<EventType>) -> Self {
        let has_urgent_rules =
            event_types.iter().flat_map(|kind| &kind.rules).any(|rule| rule.urgent);
        let rules = event_types.iter().map(|event_type| event_type.rules.len()).sum();
        let mut types = BTreeMap::<_, Vec<_>>::new();
        for event_type in event_types {
            types.entry(event_type.name.clone()).or_default().push(Packed {
                source: event_type.source.clone(),
                packed: serde_json::value::to_raw_value(&event_type).expect("plain data"),
                unpacked: event_type.into(),
            });
        }
        Catalog { settings, types, rules, has_urgent_rules, partials, examples: Vec::new() }
    }

    pub fn pack(&self) -> String {
        serde_json::to_string(self).expect("plain data")
    }

    pub fn pack_with_examples(&self) -> String {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            catalog: &'a Catalog,
            examples: &'a [Example],
        }
        serde_json::to_string(&Whole { catalog: self, examples: &self.examples })
            .expect("plain data")
    }

    pub fn unpack(packed: &str) -> serde_json::Result<Self> {
        serde_json::from_str(packed)
    }

    /// The type with exactly this name.
    pub fn declared(&self, source: &str, name: &str) -> Option<&EventType> {
        self.types.get(name)?.iter().find(|packed| packed.source == source).map(Packed::get)
    }

    /// The type of an event: the one with its exact name, or else the longest pattern that fits.
    pub fn event_type(&self, source: &str, kind: &str) -> Option<&EventType> {
        self.declared(source, kind).or_else(|| {
            let fitting =
                self.types.keys().filter(|pattern| pattern.contains('*') && fits(pattern, kind));
            fitting
                .filter_map(|pattern| self.declared(source, pattern))
                .max_by_key(|found| found.name.len())
        })
    }

    pub fn event_types(&self) -> impl Iterator<Item = &EventType> {
        self.types.values().flatten().map(Packed::get)
    }

    /// The type under which a stored event was taken in, if the catalog still has it.
    pub fn type_of(&self, event: &EventMeta) -> Option<&EventType> {
        self.declared(&event.source, event.declared_type())
    }

    /// Its type may have become so since, or be known under another source than the one it named.
    pub fn is_sensitive(&self, event: &EventMeta) -> bool {
        let mut types =
            self.settings.sources.keys().filter_map(|it| self.event_type(it, &event.kind));
        event.sensitive || types.any(|event_type| event_type.sensitive)
    }

    pub fn rule(&self, event: &EventMeta, name: &str) -> Option<&Rule> {
        self.type_of(event)?.rules.iter().find(|rule| rule.name == name)
    }
}

/// An example as it would be published.
#[derive(Clone, Serialize, Deserialize)]
pub struct Example {
    pub source: String,
    pub kind: String,
    /// Its file's.
    pub name: String,
    /// For an event that has none.
    pub id: String,
    pub body: String,
}
