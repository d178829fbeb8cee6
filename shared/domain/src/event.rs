//! An event: one fact from a publisher, identified by its tenant, source and id.

use serde::{Deserialize, Serialize};

use crate::{
    id::{Hash, Identity},
    json::{Fields, Json},
    text::check_name,
    time::Time,
};

pub const DEFAULT_TENANT: &str = "default";

/// The extension that counts how many outcomes an event descends from.
pub const HOPS: &str = "tocsinhops";

/// The attributes that Tocsin acts on. Every message carries a copy, so stored names are short.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EventMeta {
    #[serde(rename = "i")]
    pub id: String,
    #[serde(rename = "s")]
    pub source: String,
    #[serde(rename = "y")]
    pub kind: String,
    /// The pattern that its type matched, if the catalog does not name the type exactly.
    #[serde(rename = "d", default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<String>,
    #[serde(rename = "n")]
    pub tenant: String,
    #[serde(rename = "t", default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    #[serde(rename = "v", default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// Only when it differs from the id.
    #[serde(rename = "c", default, skip_serializing_if = "Option::is_none")]
    pub correlation: Option<String>,
    #[serde(rename = "p", default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    #[serde(rename = "h", default, skip_serializing_if = "Option::is_none")]
    pub hops: Option<u32>,
    /// Only admin keys may see its content.
    #[serde(rename = "x", default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

impl EventMeta {
    pub fn identity(&self) -> Identity {
        Identity::new(&self.tenant, &self.source, &self.id)
    }

    /// What the catalog calls its type.
    pub fn declared_type(&self) -> &str {
        self.declared.as_deref().unwrap_or(&self.kind)
    }

    pub fn correlation_id(&self) -> &str {
        self.correlation.as_deref().unwrap_or(&self.id)
    }
}

#[derive(Clone)]
pub struct Event {
    pub meta: EventMeta,
    /// Every other CloudEvents attribute, as it came.
    pub attributes: Fields,
    pub data: Json,
}

impl Event {
    /// Equal for a repeat of this event, and different for a conflict with it.
    /// A version that was only assumed is left out, since it changes with the catalog.
    pub fn fingerprint(&self, version_assumed: bool) -> String {
        let version = self.meta.version.filter(|_| !version_assumed).unwrap_or(1).to_string();
        Hash::of(&[&self.meta.kind, &version, &self.data.canonical()]).hex(12)
    }

    /// Its `causationid`, if that could be another event's id.
    pub fn cause(&self) -> Option<&str> {
        let cause = self.attributes.get("causationid")?.as_text()?;
        Some(cause).filter(|cause| *cause != self.meta.id && check_name("id", cause).is_ok())
    }

    /// The event in CloudEvents form.
    pub fn to_json(&self) -> Json {
        let meta = &self.meta;
        let number = |value: u32| Json::Number(value.to_string().into());
        let known = [
            ("specversion", Some("1.0".into())),
            ("id", Some(meta.id.as_str().into())),
            ("source", Some(meta.source.as_str().into())),
            ("type", Some(meta.kind.as_str().into())),
            ("time", meta.time.map(|time| time.to_string().as_str().into())),
            ("tenant", Some(meta.tenant.as_str().into())),
            ("dataversion", meta.version.map(number)),
            ("correlationid", Some(meta.correlation_id().into())),
            ("traceparent", meta.traceparent.as_deref().map(Json::from)),
            (HOPS, meta.hops.map(number)),
        ];
        let mut fields: Fields =
            known.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        fields.extend(self.attributes.clone());
        fields.insert("data".to_owned(), self.data.clone());
        fields.into()
    }
}
