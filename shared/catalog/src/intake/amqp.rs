//! The envelope in which the bridge passes on an AMQP message.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use tocsin_domain::{
    arrival::{Arrival, Via},
    json::Json,
    text::shorten,
    time::Time,
};

use super::{Contents, Malformed};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Properties {
    pub exchange: String,
    pub routing_key: String,
    pub message_id: Option<String>,
    pub r#type: Option<String>,
    pub correlation_id: Option<String>,
    pub content_type: Option<String>,
    /// Seconds since 1970, though some publishers write milliseconds.
    pub timestamp: Option<u64>,
    pub headers: BTreeMap<String, String>,
}

impl Properties {
    pub fn wrap(&self, body: &[u8]) -> String {
        match std::str::from_utf8(body) {
            Ok(text) => serde_json::json!({"tocsinAmqp": self, "body": text}),
            Err(_) => {
                serde_json::json!({"tocsinAmqp": self, "bodyBase64": BASE64_STANDARD.encode(body)})
            }
        }
        .to_string()
    }
}

pub(super) fn open(json: &Json, arrival: &mut Arrival) -> Option<Result<Contents, Malformed>> {
    let properties: Properties = serde_json::from_str(&json.get("tocsinAmqp")?.to_string()).ok()?;
    arrival.via.get_or_insert_with(|| Via::Exchange(shorten(&properties.exchange, 400)));
    arrival.enter(properties.message_id.as_deref(), None);
    // Zero is what some clients send for "none".
    arrival.time = match properties.timestamp.map(|stamp| stamp.min(1 << 46) as i64) {
        None | Some(0) => arrival.time,
        Some(seconds @ ..100_000_000_000) => Some(Time(seconds * 1000)),
        Some(millis) => Some(Time(millis)),
    };
    arrival.attributes.remove("content-type");
    let own = [
        ("routing_key", Some(&properties.routing_key)),
        ("content-type", properties.content_type.as_ref()),
    ];
    let own = own.into_iter().filter_map(|(name, value)| Some((name, value?)));
    for (name, value) in
        properties.headers.iter().map(|(name, value)| (name.as_str(), value)).chain(own)
    {
        arrival.add_attribute(name, value);
    }

    let header = super::payload::type_attribute(arrival).map(str::to_owned);
    let kind = [properties.r#type, header, Some(properties.routing_key)].into_iter().flatten();
    arrival.supply("type", kind.into_iter().find(|kind| !kind.is_empty()).as_deref());
    arrival.supply("correlationid", properties.correlation_id.as_deref());
    let body = super::text_in(json, "body").map(|text| Contents::Text(text.to_owned()));
    Some(body.ok_or(Malformed::NotUtf8("the AMQP message")))
}
