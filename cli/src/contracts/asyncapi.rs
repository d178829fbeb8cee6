//! Reads who sends and receives what from an AsyncAPI 2 or 3 document.

use serde_json::{Map, Value, json};

use super::{Edge, Estate};
use crate::catalog::{Fault, File};

#[derive(Debug, thiserror::Error)]
enum Unreadable {
    #[error("AsyncAPI {0} is not read; 2 and 3 are")]
    Version(String),
    #[error("cannot follow the reference `{0}`; bundle the document into one file")]
    Reference(String),
    #[error("references go round in a circle")]
    Circle,
}

/// Follows a reference within the document. Also gives the last name on the way.
fn resolve<'a>(
    root: &'a Value,
    mut value: &'a Value,
) -> Result<(&'a Value, Option<&'a str>), Unreadable> {
    let mut name = None;
    for _ in 0..32 {
        let Some(reference) = value["$ref"].as_str() else { return Ok((value, name)) };
        name = reference.rsplit('/').next();
        let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
        value = target.ok_or_else(|| Unreadable::Reference(reference.to_owned()))?;
    }
    Err(Unreadable::Circle)
}

/// A message, with the name that it is listed under.
type Named<'a> = (&'a Value, Option<&'a str>);

struct Operation<'a> {
    sends: bool,
    address: &'a str,
    channel: &'a Value,
    messages: Vec<Named<'a>>,
}

pub(super) fn read(root: &Value, file: &File, estate: &mut Estate) -> Result<(), Fault> {
    let version = root["asyncapi"].to_string();
    let operations = match version.trim_start_matches('"').chars().next() {
        Some('2') => version_2(root),
        Some('3') => version_3(root),
        _ => Err(Unreadable::Version(version)),
    };
    let fault = |problem: Unreadable| match &problem {
        Unreadable::Reference(reference) => file.fault_at(reference, &problem),
        _ => file.fault_at("asyncapi", &problem),
    };
    for Operation { sends, address, channel, messages } in operations.map_err(fault)? {
        let exchange = channel["bindings"]["amqp"]["exchange"]["name"].as_str();
        for (message, listed_as) in messages {
            let (message, referred_as) = resolve(root, message).map_err(fault)?;
            // On an exchange the channel is the routing key, which is what a binding must match.
            let names = [
                exchange.and(Some(address)),
                message["name"].as_str(),
                message["messageId"].as_str(),
                referred_as,
                listed_as,
            ];
            let event = names.into_iter().flatten().next().unwrap_or(address);
            let edges = if sends { &mut estate.publishes } else { &mut estate.subscribes };
            edges.push(Edge {
                service: root["info"]["title"].as_str().unwrap_or("a service").to_owned(),
                address: exchange.unwrap_or(address).to_owned(),
                event: event.to_owned(),
                is_exchange: exchange.is_some(),
                schema: payload(root, message).map_err(fault)?,
                place: file.fault_at(address, ""),
            });
        }
    }
    Ok(())
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Version 2 speaks from the other side: others can `subscribe` to what the service sends.
fn version_2(root: &Value) -> Result<Vec<Operation<'_>>, Unreadable> {
    let mut operations = Vec::new();
    for (address, channel) in entries(&root["channels"]) {
        let (channel, _) = resolve(root, channel)?;
        for (verb, sends) in [("subscribe", true), ("publish", false)] {
            let Some(operation) = channel.get(verb) else { continue };
            let messages = match operation["message"]["oneOf"].as_array() {
                Some(choices) => choices.iter().map(|message| (message, None)).collect(),
                None => vec![(&operation["message"], operation["operationId"].as_str())],
            };
            operations.push(Operation { sends, address, channel, messages });
        }
    }
    Ok(operations)
}

fn version_3(root: &Value) -> Result<Vec<Operation<'_>>, Unreadable> {
    let operation = |(_, operation)| {
        let (operation, _) = resolve(root, operation)?;
        let (channel, name) = resolve(root, &operation["channel"])?;
        let messages = match operation["messages"].as_array() {
            Some(listed) => listed.iter().map(|message| (message, None)).collect(),
            None => entries(&channel["messages"])
                .map(|(name, message)| (message, Some(name.as_str())))
                .collect(),
        };
        let address = channel["address"].as_str().or(name).unwrap_or_default();
        Ok(Operation { sends: operation["action"] == "send", address, channel, messages })
    };
    entries(&root["operations"]).map(operation).collect()
}

/// The message's JSON Schema, with what it refers to copied under `definitions`.
fn payload(root: &Value, message: &Value) -> Result<Option<Value>, Unreadable> {
    let (payload, _) = resolve(root, &message["payload"])?;
    let format =
        payload["schemaFormat"].as_str().or(message["schemaFormat"].as_str()).unwrap_or("json");
    let (schema, _) = resolve(
        root,
        if payload["schemaFormat"].is_string() { &payload["schema"] } else { payload },
    )?;
    if !schema.is_object() || ["avro", "proto", "raml"].iter().any(|other| format.contains(other)) {
        return Ok(None);
    }
    let (mut schema, mut definitions) = (schema.clone(), Map::new());
    localise(root, &mut schema, &mut definitions)?;
    for (name, definition) in definitions {
        schema["definitions"][name] = definition;
    }
    Ok(Some(schema))
}

fn localise(
    root: &Value,
    schema: &mut Value,
    definitions: &mut Map<String, Value>,
) -> Result<(), Unreadable> {
    if let Some(reference) = schema["$ref"].as_str().filter(|to| !to.starts_with("#/definitions/"))
    {
        let name =
            reference.trim_start_matches("#/components/schemas/").replace(['#', '/', '~'], "_");
        if !definitions.contains_key(&name) {
            // Taking the name first ends a schema that refers to itself.
            definitions.insert(name.clone(), Value::Null);
            let mut definition = resolve(root, schema)?.0.clone();
            localise(root, &mut definition, definitions)?;
            definitions.insert(name.clone(), definition);
        }
        schema["$ref"] = json!(format!("#/definitions/{name}"));
    }
    match schema {
        Value::Object(fields) => {
            fields.values_mut().try_for_each(|value| localise(root, value, definitions))
        }
        Value::Array(items) => {
            items.iter_mut().try_for_each(|value| localise(root, value, definitions))
        }
        _ => Ok(()),
    }
}
