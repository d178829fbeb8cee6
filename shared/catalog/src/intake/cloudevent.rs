//! CloudEvents 1.0, Tocsin's native form: structured, or in binary mode with `ce-` attributes.

use base64::{Engine, prelude::BASE64_STANDARD};
use tocsin_domain::{
    arrival::{Arrival, Via},
    event::{DEFAULT_TENANT, Event, EventMeta, HOPS},
    json::{Fields, Json},
    text::check_name,
    time::Time,
};

use super::Malformed;

/// How the HTTP, Kafka and AMQP bindings begin an attribute's name.
const PREFIXES: [&str; 4] = ["ce-", "ce_", "cloudevents_", "cloudevents:"];

pub(super) fn is_structured(json: &Json) -> bool {
    json.fields().is_some_and(|all| all.keys().any(|name| name.eq_ignore_ascii_case("specversion")))
}

pub(super) fn is_one(json: &Json, arrival: &Arrival) -> bool {
    is_structured(json) || binary(arrival).is_some()
}

/// The attributes of a binary-mode event, if that is what arrived.
pub(super) fn binary(arrival: &Arrival) -> Option<Fields> {
    let attribute = |(name, value): (&String, &String)| {
        let name = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))?;
        Some((name.to_owned(), value.as_str().into()))
    };
    let fields: Fields = arrival.attributes.iter().filter_map(attribute).collect();
    fields.contains_key("specversion").then_some(fields)
}

/// A structured event's attributes, under lower-case names.
pub(super) fn attributes(json: &Json) -> Result<Fields, Malformed> {
    let fields = json.fields().ok_or(Malformed::NotAnObject)?;
    let mut attributes = Fields::with_capacity(fields.len());
    for (name, value) in fields {
        let name = name.to_lowercase();
        if attributes.insert(name.clone(), value.clone()).is_some_and(|other| other != *value) {
            return Err(Malformed::GivenTwice(name));
        }
    }
    Ok(attributes)
}

pub(super) fn read(
    mut fields: Fields,
    source: Option<&str>,
    arrival: &Arrival,
) -> Result<Event, Malformed> {
    fields.retain(|_, value| *value != Json::Null);
    let mut attributes = Attributes(fields);
    if let Some(version) = attributes.name("specversion")?.filter(|version| version != "1.0") {
        return Err(Malformed::SpecVersion(version));
    }
    let mut required = |name, fallback: Option<&str>| {
        let value = attributes.name(name)?.or(fallback.map(str::to_owned));
        let value = value.ok_or(Malformed::Missing(name))?;
        check_name(name, &value)?;
        Ok(value)
    };
    let kind = required("type", None)?;
    let source = required("source", source)?;
    let id = required("id", arrival.id.as_deref()).map_err(|problem| match arrival.via {
        Some(Via::Exchange(_)) => Malformed::NoStableId(Box::new(problem)),
        _ => problem,
    })?;
    let tenant = required("tenant", arrival.tenant.as_deref().or(Some(DEFAULT_TENANT)))?;

    let meta = EventMeta {
        time: attributes.time(),
        version: attributes.version(),
        correlation: attributes.optional("correlationid")?.filter(|other| *other != id),
        traceparent: attributes.optional("traceparent")?,
        hops: attributes.optional(HOPS)?.and_then(|hops| hops.parse().ok()),
        declared: None,
        sensitive: false,
        id,
        source,
        kind,
        tenant,
    };
    let data = attributes.data()?;
    Ok(Event { meta, data, attributes: attributes.0 })
}

/// The attributes not yet taken.
struct Attributes(Fields);

impl Attributes {
    fn name(&mut self, name: &'static str) -> Result<Option<String>, Malformed> {
        let Some(value) = self.0.shift_remove(name) else { return Ok(None) };
        let text = value.as_text().ok_or(Malformed::NotAString(name))?;
        Ok(Some(text.to_owned()))
    }

    /// An attribute for which an empty string means "none".
    fn optional(&mut self, name: &'static str) -> Result<Option<String>, Malformed> {
        let value = self.name(name)?.filter(|value| !value.is_empty());
        Ok(value.map(|value| check_name(name, &value).map(|()| value)).transpose()?)
    }

    /// Takes `2`, `"2"`, `"2.0"` or `"v2"`. Anything else is left for the contract check to refuse.
    fn version(&mut self) -> Option<u32> {
        let text = self.0.get("dataversion")?.as_text()?.trim().trim_start_matches(['v', 'V']);
        let version = text.trim_end_matches(".0").parse().ok()?;
        self.0.shift_remove("dataversion");
        Some(version)
    }

    /// One that cannot be read is left for the contract check, so that its dead letter has a tenant.
    fn time(&mut self) -> Option<Time> {
        let text = self.0.get("time")?.as_text()?;
        let time = if text.is_empty() { None } else { Some(text.parse().ok()?) };
        self.0.shift_remove("time");
        time
    }

    fn data(&mut self) -> Result<Json, Malformed> {
        match (self.0.shift_remove("data"), self.name("data_base64")?) {
            (Some(_), Some(_)) => Err(Malformed::DataTwice),
            (None, Some(encoded)) => {
                let bytes = BASE64_STANDARD
                    .decode(encoded)
                    .or(Err(Malformed::NotBase64("`data_base64`")))?;
                let text = String::from_utf8(bytes).or(Err(Malformed::NotUtf8("`data_base64`")))?;
                let media_type = self.0.get("datacontenttype").and_then(Json::as_text);
                if media_type.is_none_or(|media_type| media_type.to_lowercase().contains("json")) {
                    Json::parse(&text).map_err(|error| Malformed::NotJson("`data_base64`", error))
                } else {
                    Ok(text.as_str().into())
                }
            }
            (data, None) => Ok(data.unwrap_or(Json::Null)),
        }
    }
}
