//! Messages and attempts as the API shows them.

use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    api::{Caller, Stamp},
    channel::Channel,
    event::Record,
    message::{Attempt, AttemptStatus, Reason, Status},
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Message)]
pub(in crate::api) struct MessageView {
    id: Uuid,
    event_id: String,
    tenant: String,
    recipient: String,
    channel: Channel,
    pub status: Status,
    /// Why it is waiting, or ended unsent: the code, a colon, and the particulars.
    reason: Option<String>,
    reason_code: Option<Reason>,
    attempt_count: usize,
    /// When a pending message will next be looked at.
    due_at: Option<Stamp>,
    source: String,
    r#type: String,
    version: Option<u32>,
    rule: String,
    correlation_id: String,
    created_at: Stamp,
    updated_at: Stamp,
    /// Of a message in the inbox.
    subject: Option<String>,
    /// Of a message in the inbox.
    body: Option<String>,
    read_at: Option<Stamp>,
}

pub(in crate::api) const HIDDEN: &str = "[hidden: this type is sensitive]";

impl MessageView {
    pub fn of<const ROLE: u8>(record: &Record, caller: &Caller<ROLE>) -> Self {
        let (event, message) = (&record.event, record.message());
        let shown = |text: &String| {
            if caller.may_read(event.sensitive) { text.clone() } else { HIDDEN.to_owned() }
        };
        MessageView {
            id: message.intent.id.0,
            event_id: event.id.clone(),
            tenant: event.tenant.clone(),
            recipient: message.recipient(),
            channel: message.intent.channel,
            status: message.status(),
            reason: message.why().map(ToString::to_string),
            reason_code: message.why().map(|why| why.reason),
            attempt_count: message.attempts().len(),
            due_at: record.waiting_until().map(Stamp),
            source: event.source.clone(),
            r#type: event.kind.clone(),
            version: event.version,
            rule: message.intent.rule.clone(),
            correlation_id: event.correlation_id().to_owned(),
            created_at: Stamp(message.created),
            updated_at: Stamp(message.changed_at()),
            subject: message.inbox.as_ref().and_then(|text| text.subject.as_ref().map(shown)),
            body: message.inbox.as_ref().map(|text| shown(&text.body)),
            read_at: message.read_at().map(Stamp),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Attempt)]
pub(super) struct AttemptView {
    attempt_number: usize,
    channel: Channel,
    provider: String,
    pub status: AttemptStatus,
    error: Option<String>,
    /// The provider's id for what it accepted.
    provider_id: Option<String>,
    started_at: Stamp,
    completed_at: Option<Stamp>,
}

impl AttemptView {
    pub fn all_of(record: &Record) -> Vec<Self> {
        let message = record.message();
        let view = |(Attempt { provider, started, result }, attempt_number)| {
            let status = result.map_or(AttemptStatus::Started, |result| result.status);
            let detail = result.and_then(|result| result.detail.clone());
            let (provider_id, error) =
                if status == AttemptStatus::Sent { (detail, None) } else { (None, detail) };
            let took = result.map(|result| std::time::Duration::from_millis(result.millis));
            AttemptView {
                attempt_number,
                channel: message.intent.channel,
                provider: provider.to_owned(),
                status,
                error,
                provider_id,
                started_at: Stamp(started),
                completed_at: took.map(|took| Stamp(started + took)),
            }
        };
        message.attempts().into_iter().zip(1..).map(view).collect()
    }
}
