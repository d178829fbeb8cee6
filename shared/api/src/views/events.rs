//! What became of an event that was published.

use serde::{Deserialize, Serialize};
use tocsin_core::accept::Acceptance;
use tocsin_domain::{
    dead_letter::{DeadLetterReason, Refusal},
    record::Note,
};
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Receipt {
    #[serde(rename_all = "camelCase")]
    Event {
        event_id: String,
        tenant: String,
        source: String,
        r#type: String,
        received_at: Timestamp,
        message_count: usize,
    },
    /// It was counted and dropped.
    Ignored { ignored: bool },
    /// It is kept as a dead letter.
    Refused { reason: DeadLetterReason, detail: String },
}

impl From<Acceptance> for Receipt {
    fn from(acceptance: Acceptance) -> Receipt {
        match acceptance {
            Acceptance::New(receipt) | Acceptance::Repeat(receipt) => Receipt::Event {
                event_id: receipt.event.id,
                tenant: receipt.event.tenant,
                source: receipt.event.source,
                r#type: receipt.event.kind,
                received_at: Timestamp(receipt.received),
                message_count: receipt.messages,
            },
            Acceptance::Ignored => Receipt::Ignored { ignored: true },
            Acceptance::Refused(Refusal { reason, detail }) => Receipt::Refused { reason, detail },
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Receipts {
    One(Receipt),
    /// For an array, or anything else that holds several events.
    Several(Vec<Receipt>),
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Processed {
    pub processed: bool,
    pub event_id: String,
    pub tenant: String,
    pub source: String,
    pub r#type: String,
    pub version: Option<u32>,
    /// The event named no version, and was taken as the lowest.
    pub version_assumed: bool,
    pub correlation_id: String,
    pub time: Option<Timestamp>,
    pub received_at: Timestamp,
    /// A group's members count as they are reached.
    pub message_count: usize,
    /// How many of those have been recorded so far.
    pub messages_recorded: usize,
    /// Why the event reached nobody, if it did.
    pub reason: Option<String>,
    /// Each rule that reached nobody, or left someone out.
    pub notes: Vec<NoteView>,
    /// Later events with this id, from other sources or tenants.
    pub others: usize,
}

/// Why a rule reached nobody, or not everybody.
#[derive(Serialize, ToSchema)]
#[schema(as = Note)]
pub struct NoteView {
    pub rule: String,
    pub why: String,
    /// Whether the catalog meant it so, as when `when` is false.
    pub intended: bool,
    /// Whether it is because `when` did not hold.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unmatched: bool,
}

impl From<Note> for NoteView {
    fn from(Note { rule, why, intended, unmatched }: Note) -> Self {
        NoteView { rule, why, intended, unmatched }
    }
}
