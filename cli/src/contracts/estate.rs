//! The services around Tocsin: who publishes what, where, and who subscribes.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use tocsin_catalog::event_type::EventType;
use tocsin_domain::text::{fits, suggestion};

use super::{asyncapi, shape};
use crate::catalog::{Fault, File, Loaded};

#[derive(Default)]
pub struct Estate {
    pub publishes: Vec<Edge>,
    pub subscribes: Vec<Edge>,
}

/// One service publishing, or subscribing to, one event at one address.
#[derive(Clone)]
pub struct Edge {
    pub service: String,
    pub address: String,
    pub event: String,
    pub is_exchange: bool,
    pub schema: Option<Value>,
    /// Points at where it is written down.
    pub place: Fault,
}

#[derive(Default)]
pub struct Findings {
    pub faults: Vec<Fault>,
    pub information: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    #[serde(default)]
    publishes: Vec<Entry>,
    #[serde(default)]
    subscribes: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    service: String,
    #[serde(alias = "address", alias = "topic", alias = "bus")]
    exchange: String,
    event: String,
    /// A list of names, or an object keyed by them.
    fields: Option<Value>,
}

pub(super) fn read_document(file: &File) -> Result<Value, Fault> {
    if file.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) {
        return file.json();
    }
    yaml_serde::from_str(&file.text).map_err(|error| {
        let at = file.text.floor_char_boundary(error.location().map_or(0, |at| at.index()));
        file.fault(at..at, error.to_string())
    })
}

impl Estate {
    /// Adds an AsyncAPI document or a plain manifest.
    pub fn add(&mut self, path: &Path) -> Result<(), Fault> {
        let file = File::read(path)?;
        let document = read_document(&file)?;
        if document.get("asyncapi").is_some() {
            return asyncapi::read(&document, &file, self);
        }
        let manifest = Manifest::deserialize(document).map_err(|error| {
            file.fault(
                0..0,
                format!("neither AsyncAPI nor a manifest of `publishes` and `subscribes`: {error}"),
            )
        })?;
        for (key, entries, edges) in [
            ("publishes", manifest.publishes, &mut self.publishes),
            ("subscribes", manifest.subscribes, &mut self.subscribes),
        ] {
            // Entries are found in the text in the order in which they were read.
            let mut at = file.text.find(key).unwrap_or(0);
            for entry in entries {
                let start = file.text[at..].find(&entry.event).map_or(at, |found| at + found);
                at = file.text.floor_char_boundary(start + entry.event.len());
                edges.push(entry.into_edge(file.fault(start..at, "")));
            }
        }
        Ok(())
    }

    /// Tocsin's own subscriptions, as edges. A source with no address stands for itself by name.
    pub fn subscriptions_of(loaded: &Loaded) -> Vec<(Edge, &EventType, bool)> {
        let mut subscriptions = Vec::new();
        for (at, event_type) in loaded.types() {
            let source = &loaded.catalog.settings.sources[&event_type.source];
            let addresses = source.addresses();
            for address in
                addresses.iter().copied().chain(addresses.is_empty().then_some(at.source.as_str()))
            {
                let edge = Edge {
                    service: "tocsin".to_owned(),
                    address: address.to_owned(),
                    event: event_type.routing_key.clone().unwrap_or(event_type.name.clone()),
                    is_exchange: source.exchange.as_deref() == Some(address),
                    schema: None,
                    place: at.file.fault_at(&at.name, ""),
                };
                subscriptions.push((edge, event_type, !addresses.is_empty()));
            }
        }
        subscriptions
    }

    pub fn publishers_of<'a>(&'a self, subscription: &'a Edge) -> impl Iterator<Item = &'a Edge> {
        self.publishes.iter().filter(|published| subscription.gets(published))
    }

    pub fn check(&self, loaded: &Loaded) -> Findings {
        let ours = Estate::subscriptions_of(loaded);
        let mut findings = Findings::default();
        let addressed = ours.iter().filter(|(.., has_address)| *has_address).map(|(edge, ..)| edge);
        findings
            .faults
            .extend(self.subscribes.iter().chain(addressed).filter_map(|edge| self.if_dead(edge)));

        for (edge, event_type, has_address) in &ours {
            let is_ours = |published: &&Edge| {
                if *has_address { edge.gets(published) } else { edge.wants(published) }
            };
            for published in self.publishes.iter().filter(is_ours) {
                findings.faults.extend(missing_fields(loaded, edge, event_type, published));
            }
        }
        for published in &self.publishes {
            let is_consumed = self.subscribes.iter().any(|edge| edge.gets(published))
                || ours.iter().any(|(edge, _, has_address)| {
                    edge.gets(published) || (!has_address && edge.wants(published))
                });
            let Edge { service, address, event, .. } = published;
            findings.information.extend(
                (!is_consumed)
                    .then(|| format!("nobody consumes {service}'s `{event}` on `{address}`")),
            );
        }
        findings
    }

    fn if_dead(&self, subscription: &Edge) -> Option<Fault> {
        if self.publishers_of(subscription).next().is_some() {
            return None;
        }
        let Edge { service, address, event, place, .. } = subscription;
        let elsewhere = self.publishes.iter().filter(|published| subscription.wants(published));
        let elsewhere: Vec<_> =
            elsewhere.map(|edge| format!("on `{}` by {}", edge.address, edge.service)).collect();
        let instead = if elsewhere.is_empty() {
            let there =
                self.publishes.iter().filter(|published| same_address(address, &published.address));
            format!("or anywhere else{}", suggestion(event, there.map(|edge| edge.event.as_str())))
        } else {
            format!("but it is published {}", elsewhere.join(" and "))
        };
        let message = format!(
            "{service} subscribes to `{event}` on `{address}`; nobody publishes it there, {instead}"
        );
        Some(Fault { message, ..place.clone() })
    }
}

impl Edge {
    fn wants(&self, published: &Edge) -> bool {
        fits(&self.event, &published.event)
    }

    fn gets(&self, published: &Edge) -> bool {
        self.wants(published) && same_address(&self.address, &published.address)
    }
}

/// An estate may call a topic or a bus by its name alone.
fn same_address(a: &str, b: &str) -> bool {
    let names =
        |arn: &str, name| arn.starts_with("arn:") && arn.rsplit([':', '/']).next() == Some(name);
    a == b || names(a, b) || names(b, a)
}

/// What our rules read or our schema requires, and the publisher's schema does not have. It is
/// enough for one of our versions to fit.
fn missing_fields(
    loaded: &Loaded,
    ours: &Edge,
    event_type: &EventType,
    published: &Edge,
) -> Vec<Fault> {
    let Some(theirs) = &published.schema else { return Vec::new() };
    let declaration =
        loaded.types().find(|(_, other)| std::ptr::eq(*other, event_type)).map(|(at, _)| at);
    let lacking = |version: Option<u32>| {
        let schema =
            version.map(|version| shape::Shape::of(&event_type.schemas[&version].document));
        let required = schema
            .iter()
            .flat_map(|schema| schema.words("required"))
            .map(|name| (name, &ours.place));
        // Rules read an old version only after its upcast.
        let is_read =
            version.is_none_or(|version| event_type.versions_seen().any(|seen| seen == version));
        let reads = declaration.iter().filter(|_| is_read).flat_map(|at| &at.reads);
        let needed = required.chain(reads.map(|(path, place)| (path.as_str(), place)));
        let needed: std::collections::BTreeMap<_, _> = needed.collect();
        let fault = |(path, place): (&str, &Fault)| {
            let Edge { service, event, .. } = published;
            let message = format!(
                "{service}'s `{event}` has no field `{path}`{}",
                shape::lacks(theirs, path)?
            );
            Some(Fault { message, ..place.clone() })
        };
        needed.into_iter().filter_map(fault).collect::<Vec<_>>()
    };
    let versions = event_type.schemas.keys().rev().map(|version| lacking(Some(*version)));
    versions.min_by_key(Vec::len).unwrap_or_else(|| lacking(None))
}

impl Entry {
    fn into_edge(self, place: Fault) -> Edge {
        let names: Option<Vec<&str>> = self.fields.as_ref().map(|fields| match fields {
            Value::Object(fields) => fields.keys().map(String::as_str).collect(),
            other => other.as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
        });
        let schema = names.map(|names| json!({"properties": names.into_iter().map(|name| (name, json!({}))).collect::<Value>()}));
        let is_exchange = !self.exchange.starts_with("arn:");
        Edge {
            service: self.service,
            address: self.exchange,
            event: self.event,
            is_exchange,
            schema,
            place,
        }
    }
}
