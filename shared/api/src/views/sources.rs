//! Event types, previews and bindings as the API shows them.

use serde::{Deserialize, Serialize};
use tocsin_domain::{bridge::Binding, channel::Channel};
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = EventType)]
pub struct TypeView {
    pub r#type: String,
    pub source: String,
    pub versions: Vec<u32>,
    /// `topic`, `bus`, `exchange` or `webhook`, as far as its source has them.
    pub via: Vec<&'static str>,
    pub rules: Vec<RuleView>,
    /// Their names, for `/previews`.
    pub examples: Vec<String>,
    pub events: i64,
    pub messages: i64,
    pub sent_messages: i64,
    pub failed_messages: i64,
    /// To the minute.
    pub last_seen_at: Option<Timestamp>,
    pub expect_every_seconds: Option<u64>,
    /// Never true for one tenant alone.
    pub silent: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Rule)]
pub struct RuleView {
    pub name: String,
    pub channels: Vec<Channel>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Preview)]
pub struct PreviewView {
    pub rule: String,
    pub channel: Channel,
    pub locale: Option<String>,
    pub subject: Option<String>,
    pub text: Option<String>,
    pub html: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Binding)]
pub struct BindingView {
    pub exchange: String,
    pub routing_key: String,
}

impl From<Binding> for BindingView {
    fn from(Binding { exchange, routing_key }: Binding) -> Self {
        BindingView { exchange, routing_key }
    }
}

impl From<BindingView> for Binding {
    fn from(BindingView { exchange, routing_key }: BindingView) -> Self {
        Binding { exchange, routing_key }
    }
}
