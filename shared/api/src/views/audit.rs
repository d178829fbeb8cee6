//! An entry of the audit trail.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    channel::Channel,
    history::{Change, HistoryEntry},
};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Timestamp;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    pub id: Uuid,
    /// When the step began. An attempt's result has the time of its start.
    pub at: Timestamp,
    #[schema(example = "attempt.failed")]
    pub action: String,
    pub detail: Option<String>,
    /// The id of the key that asked for it.
    pub by: Option<String>,
    /// That key's name, on an `operator.` entry.
    pub key_name: Option<String>,
    pub tenant: Option<String>,
    pub event_id: Option<String>,
    pub event_type: Option<String>,
    pub correlation_id: Option<String>,
    pub message_id: Option<Uuid>,
    pub channel: Option<Channel>,
    pub recipient: Option<String>,
    pub dead_letter_id: Option<Uuid>,
}

impl AuditEntry {
    pub(crate) fn of(entry: &HistoryEntry) -> Self {
        let (event, message) = (entry.event, entry.message());
        let description = entry.describe();
        AuditEntry {
            id: entry.id().uuid(),
            at: Timestamp(entry.at),
            action: description.action,
            detail: description.detail,
            by: description.by.map(str::to_owned),
            key_name: match entry.change {
                Change::Acted(action) => action.key_name.clone(),
                _ => None,
            },
            tenant: entry.tenant().map(str::to_owned),
            event_id: event.map(|event| event.id.clone()),
            event_type: event.map(|event| event.kind.clone()),
            correlation_id: event.map(|event| event.correlation_id().to_owned()),
            message_id: message.map(|message| message.spec.id.0),
            channel: message.map(|message| message.spec.channel),
            recipient: message.map(|message| message.recipient()),
            dead_letter_id: match entry.change {
                Change::DeadLettered(letter) | Change::Handled(letter, ..) => Some(letter.id.0),
                _ => None,
            },
        }
    }
}
