//! Makes an event of what is left inside the envelopes. From weakest to strongest, its attributes
//! come from the transport, the envelopes, CloudEvents, and the source's own `map`.

use tocsin_domain::{
    arrival::Arrival,
    dead_letter::{DeadLetterReason, Refusal},
    event::Event,
    json::{Fields, Json},
};

use super::{Malformed, cloudevent};
use crate::{Catalog, template::TemplateScope};

/// Text is JSON, unless it is a binary-mode CloudEvent that says otherwise.
pub(super) fn decode(text: &str, arrival: &Arrival) -> Result<Json, Malformed> {
    let is_binary = cloudevent::binary(arrival).is_some();
    let media_type = ["ce-datacontenttype", "content-type"]
        .iter()
        .find_map(|name| arrival.attributes.get(*name));
    let is_other_text = media_type.is_some_and(|media| !media.to_lowercase().contains("json"));
    match (text.trim().is_empty(), is_binary) {
        (true, true) => Ok(Json::Null),
        (true, false) => Err(Malformed::Empty),
        (_, true) if is_other_text => Ok(text.into()),
        _ => Json::parse(text).map_err(|error| Malformed::NotJson("the body", error)),
    }
}

pub(super) fn type_attribute(arrival: &Arrival) -> Option<&str> {
    let names = ["type", "eventtype", "event_type", "event-type", "messagetype", "message_type"];
    names.iter().find_map(|name| arrival.attributes.get(*name)).map(String::as_str)
}

/// Also says whether anything named its tenant.
pub(super) fn event(
    body: Json,
    arrival: &Arrival,
    catalog: &Catalog,
) -> Result<(Event, bool), Refusal> {
    let supplied_type =
        arrival.supplied.get("type").map(String::as_str).or(type_attribute(arrival));
    let source = catalog.source_of(arrival, supplied_type);
    let map = source.map(|name| catalog.settings.sources.get(name).map(|source| &source.map));
    let map = map.flatten().filter(|map| !map.is_empty());

    // Without `specversion`, an object is still read as a CloudEvent if nothing else gives it a type.
    let has_other_type = supplied_type.is_some() || map.is_some_and(|map| map.gives_type());
    let mut fields = match cloudevent::binary(arrival) {
        Some(attributes) => with_data(attributes, &body),
        None if cloudevent::is_structured(&body) || !has_other_type => {
            cloudevent::attributes(&body)?
        }
        None => {
            let supplied =
                arrival.supplied.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let all = supplied.chain(supplied_type.map(|kind| ("type", kind)));
            with_data(all.map(|(name, value)| (name.to_owned(), value.into())).collect(), &body)
        }
    };
    if !has_other_type && !fields.contains_key("data") && !cloudevent::is_one(&body, arrival) {
        return Err(Malformed::NoType.into());
    }
    if let Some(traceparent) = arrival.attributes.get("traceparent") {
        fields.entry("traceparent".to_owned()).or_insert_with(|| traceparent.as_str().into());
    }
    if let Some(map) = map {
        let attributes =
            arrival.attributes.iter().map(|(name, value)| (name.clone(), value.as_str().into()));
        let attributes = Json::from(attributes.collect::<Fields>());
        let scope =
            TemplateScope::default().with("body", body).with("attributes", attributes.clone());
        map.apply(&scope.with("headers", attributes), &mut fields).map_err(Malformed::Map)?;
    }

    if source.is_none() && !fields.contains_key("source") && fields.contains_key("type") {
        return Err(DeadLetterReason::WrongSource.because(match &arrival.via {
            Some(via) => format!("no source in the catalog has the address `{}`", via.address()),
            None => "it names no source; see `direct` in the manual".to_owned(),
        }));
    }
    let has_tenant = arrival.tenant.is_some()
        || fields.get("tenant").is_some_and(|tenant| *tenant != Json::Null);
    Ok((cloudevent::read(fields, source, arrival)?, has_tenant))
}

fn with_data(mut fields: Fields, data: &Json) -> Fields {
    fields.insert("data".to_owned(), data.clone());
    fields
}
