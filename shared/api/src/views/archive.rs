//! Records whole, for an archive.

use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{AuditEntry, DeadLetterView, MessageView};

/// An event, a message, both, or a dead letter.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Archived {
    /// The CloudEvent, as it came.
    #[schema(value_type = Option<Object>)]
    pub event: Option<Box<RawValue>>,
    pub message: Option<MessageView>,
    pub dead_letter: Option<DeadLetterView>,
    pub history: Vec<AuditEntry>,
}
