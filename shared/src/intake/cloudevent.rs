//! CloudEvents 1.0 in structured JSON, Tocsin's native form.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::Arrival;
use crate::{
    event::{DEFAULT_TENANT, Event, HOPS, Head},
    json::{Fields, Json},
    text::check_name,
};

pub(super) fn read(json: &Json, arrival: &Arrival) -> Result<Event, String> {
    let mut attributes = Attributes::new(json)?;
    if let Some(version) = attributes.name("specversion")?.filter(|version| version != "1.0") {
        return Err(format!("`specversion` is {version}; only 1.0 is read"));
    }
    let mut required = |name, fallback: Option<&str>| {
        let value = attributes.name(name)?.or(fallback.map(str::to_owned));
        let value = value.ok_or_else(|| format!("`{name}` is missing"))?;
        check_name(name, &value).map(|()| value)
    };
    let kind = required("type", None)?;
    let source = required("source", arrival.source.as_deref())?;
    let id = required("id", arrival.id.as_deref())?;
    let tenant = required("tenant", arrival.tenant.as_deref().or(Some(DEFAULT_TENANT)))?;

    let head = Head {
        time: attributes.optional("time")?.map(|time| time.parse()).transpose()?,
        version: attributes.version(),
        correlation: attributes.optional("correlationid")?.filter(|other| *other != id),
        traceparent: attributes.optional("traceparent")?,
        hops: attributes.optional(HOPS)?.and_then(|hops| hops.parse().ok()),
        id,
        source,
        kind,
        tenant,
    };
    let data = attributes.data()?;
    Ok(Event { head, data, attributes: attributes.0 })
}

/// The attributes not yet taken, under lower-case names, without the null ones.
struct Attributes(Fields);

impl Attributes {
    fn new(json: &Json) -> Result<Self, String> {
        let Json::Object(fields) = json else {
            return Err("a CloudEvent is a JSON object, and this is not one".to_owned());
        };
        let mut attributes = Fields::with_capacity(fields.len());
        for (name, value) in fields.iter().filter(|(_, value)| **value != Json::Null) {
            let name = name.to_lowercase();
            if attributes.insert(name.clone(), value.clone()).is_some_and(|other| other != *value) {
                return Err(format!("`{name}` is given twice, in different letter case"));
            }
        }
        Ok(Attributes(attributes))
    }

    fn name(&mut self, name: &str) -> Result<Option<String>, String> {
        let Some(value) = self.0.shift_remove(name) else { return Ok(None) };
        let text = value.as_text().ok_or_else(|| format!("`{name}` is not a string"))?;
        Ok(Some(text.to_owned()))
    }

    /// An attribute for which an empty string means "none".
    fn optional(&mut self, name: &str) -> Result<Option<String>, String> {
        let value = self.name(name)?.filter(|value| !value.is_empty());
        value.map(|value| check_name(name, &value).map(|()| value)).transpose()
    }

    /// Takes `2`, `"2"`, `"2.0"` or `"v2"`. Anything else is left for the contract check to refuse.
    fn version(&mut self) -> Option<u32> {
        let text = self.0.get("dataversion")?.as_text()?.trim().trim_start_matches(['v', 'V']);
        let version = text.trim_end_matches(".0").parse().ok()?;
        self.0.shift_remove("dataversion");
        Some(version)
    }

    fn data(&mut self) -> Result<Json, String> {
        match (self.0.shift_remove("data"), self.name("data_base64")?) {
            (Some(_), Some(_)) => Err("`data` and `data_base64` are both given".to_owned()),
            (None, Some(encoded)) => {
                let bytes =
                    BASE64_STANDARD.decode(encoded).or(Err("`data_base64` is not base64"))?;
                let text = String::from_utf8(bytes).or(Err("`data_base64` is not UTF-8 text"))?;
                let media_type = self.0.get("datacontenttype").and_then(Json::as_text);
                if media_type.is_none_or(|media_type| media_type.to_lowercase().contains("json")) {
                    super::parse("`data_base64`", &text)
                } else {
                    Ok(text.as_str().into())
                }
            }
            (data, None) => Ok(data.unwrap_or(Json::Null)),
        }
    }
}
