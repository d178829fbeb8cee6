//! Draws where events come from and where they go.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::Estate;
use crate::catalog::Loaded;

#[derive(Default)]
struct Drawing {
    /// By brackets and label.
    nodes: IndexSet<(&'static str, String)>,
    /// Each with whether it is broken.
    edges: IndexMap<(usize, usize, String), bool>,
}

const SERVICE: &str = "[]";
const ADDRESS: &str = "([])";
const TYPE: &str = "{{}}";
const CHANNEL: &str = "[()]";

impl Drawing {
    fn node(&mut self, brackets: &'static str, label: &str) -> usize {
        self.nodes.insert_full((brackets, label.to_owned())).0
    }

    fn edge(&mut self, from: usize, to: usize, label: &str, is_broken: bool) {
        self.edges.insert((from, to, label.to_owned()), is_broken);
    }
}

/// Mermaid reads `#35;` as the character with that number.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || " .:_-/*".contains(c) => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

/// With an estate, a subscription that nobody publishes to is dashed and red.
pub fn to_mermaid(loaded: &Loaded, estate: Option<&Estate>) -> String {
    let mut drawing = Drawing::default();
    for (subscription, event_type, has_address) in Estate::subscriptions_of(loaded) {
        let (address, kind) =
            (drawing.node(ADDRESS, &subscription.address), drawing.node(TYPE, &event_type.name));
        let publishers: Vec<_> =
            estate.iter().flat_map(|estate| estate.publishers_of(&subscription)).collect();
        for publisher in &publishers {
            let service = drawing.node(SERVICE, &publisher.service);
            drawing.edge(service, address, "", false);
        }
        let is_broken = estate.is_some() && has_address && publishers.is_empty();
        drawing.edge(address, kind, if is_broken { "not published here" } else { "" }, is_broken);
        for rule in &event_type.rules {
            for channel in rule.all_channels() {
                let channel = drawing.node(CHANNEL, &channel.to_string());
                drawing.edge(kind, channel, &rule.name, false);
            }
        }
    }
    for estate in estate.iter() {
        for edge in &estate.publishes {
            let (service, address) =
                (drawing.node(SERVICE, &edge.service), drawing.node(ADDRESS, &edge.address));
            drawing.edge(service, address, "", false);
        }
        for edge in &estate.subscribes {
            let (service, address) =
                (drawing.node(SERVICE, &edge.service), drawing.node(ADDRESS, &edge.address));
            let is_broken = estate.publishers_of(edge).next().is_none();
            let label = if is_broken {
                format!("{}: not published here", edge.event)
            } else {
                String::new()
            };
            drawing.edge(address, service, &label, is_broken);
        }
    }

    let mut lines = vec!["flowchart LR".to_owned()];
    for (index, (brackets, label)) in drawing.nodes.iter().enumerate() {
        let (open, close) = brackets.split_at(brackets.len() / 2);
        lines.push(format!("  n{index}{open}{}{close}", quoted(label)));
    }
    for (index, ((from, to, label), is_broken)) in drawing.edges.iter().enumerate() {
        let label = if label.is_empty() { String::new() } else { format!("|{}|", quoted(label)) };
        lines.push(format!("  n{from} {}{label} n{to}", if *is_broken { "-.-x" } else { "-->" }));
        lines.extend(is_broken.then(|| format!("  linkStyle {index} stroke:#d33,color:#d33")));
    }
    lines.join("\n")
}

/// What Tocsin receives, as an AsyncAPI 3 document.
pub fn to_asyncapi(loaded: &Loaded) -> Value {
    let mut document = json!({
        "asyncapi": "3.0.0",
        "info": {"title": "tocsin", "version": env!("CARGO_PKG_VERSION")},
        "channels": {},
        "operations": {},
    });
    for (index, (edge, event_type, _)) in Estate::subscriptions_of(loaded).into_iter().enumerate() {
        let id = format!(
            "{}_{index}",
            event_type.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        );
        let pointer = format!("#/channels/{id}");
        let mut channel =
            json!({"address": edge.address, "messages": {"event": {"name": event_type.name}}});
        if let Some(schema) = event_type.schemas.values().last() {
            // A schema's references to its own parts must now start from the document's root.
            let moved = schema
                .document
                .to_string()
                .replace("\"$ref\":\"#", &format!("\"$ref\":\"{pointer}/messages/event/payload"));
            channel["messages"]["event"]["payload"] =
                serde_json::from_str(&moved).expect("still JSON");
        }
        if edge.is_exchange {
            channel["address"] = json!(edge.event);
            channel["bindings"] =
                json!({"amqp": {"is": "routingKey", "exchange": {"name": edge.address}}});
        }
        document["channels"][&id] = channel;
        document["operations"][&id] = json!({"action": "receive", "channel": {"$ref": pointer}});
    }
    document
}
