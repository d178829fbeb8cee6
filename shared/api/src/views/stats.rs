//! Counts as the API shows them.

use serde::{Deserialize, Serialize};
use tocsin_domain::channel::Channel;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    /// Rules in the catalog.
    pub templates: usize,
    pub recipients: i64,
    pub messages: i64,
    pub sent_messages: i64,
    pub failed_messages: i64,
    pub skipped_messages: i64,
    pub cancelled_messages: i64,
    pub read_messages: i64,
    pub processed_events: i64,
    /// Of types that their source lists under `ignore`, and services' test messages.
    pub ignored_events: i64,
    pub delivery_attempts: i64,
}

/// A field that the counts are not broken down by is null. So is the channel of events.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatsRow {
    pub tenant: Option<String>,
    pub date: Option<String>,
    pub r#type: Option<String>,
    pub channel: Option<Channel>,
    pub events: i64,
    pub messages: i64,
    pub attempts: i64,
    pub sent: i64,
    /// A retry takes one off, on the day of the retry, so a day's count can be negative.
    pub failed: i64,
    pub skipped: i64,
    pub cancelled: i64,
    pub read: i64,
}
