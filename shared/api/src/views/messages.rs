//! Messages and attempts as the API shows them.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    channel::Channel,
    message::{Attempt, AttemptStatus, Reason, Status},
    record::Record,
};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{HIDDEN, Timestamp};
use crate::extract::Caller;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Message)]
pub struct MessageView {
    pub id: Uuid,
    pub event_id: String,
    pub tenant: String,
    pub recipient: String,
    pub channel: Channel,
    pub status: Status,
    /// Why it is waiting, or ended unsent: the code, a colon, and the particulars.
    pub reason: Option<String>,
    pub reason_code: Option<Reason>,
    pub attempt_count: usize,
    /// When a pending message will next be looked at.
    pub due_at: Option<Timestamp>,
    pub source: String,
    pub r#type: String,
    pub version: Option<u32>,
    pub rule: String,
    pub correlation_id: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// Of a message in the inbox.
    pub subject: Option<String>,
    /// Of a message in the inbox.
    pub body: Option<String>,
    pub read_at: Option<Timestamp>,
}

impl MessageView {
    pub(crate) fn of<const ROLE: u8>(record: &Record, caller: &Caller<ROLE>) -> Self {
        let (event, message) = (&record.event, record.message());
        let shown = |text: &String| {
            if caller.may_read(event.sensitive) { text.clone() } else { HIDDEN.to_owned() }
        };
        MessageView {
            id: message.spec.id.0,
            event_id: event.id.clone(),
            tenant: event.tenant.clone(),
            recipient: message.recipient(),
            channel: message.spec.channel,
            status: message.status(),
            reason: message.why().map(ToString::to_string),
            reason_code: message.why().map(|why| why.reason),
            attempt_count: message.attempts().len(),
            due_at: record.waiting_until().map(Timestamp),
            source: event.source.clone(),
            r#type: event.kind.clone(),
            version: event.version,
            rule: message.spec.rule.clone(),
            correlation_id: event.correlation_id().to_owned(),
            created_at: Timestamp(message.created),
            updated_at: Timestamp(message.changed_at()),
            subject: message.inbox.as_ref().and_then(|text| text.subject.as_ref().map(shown)),
            body: message.inbox.as_ref().map(|text| shown(&text.body)),
            read_at: message.read_at().map(Timestamp),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Attempt)]
pub struct AttemptView {
    pub attempt_number: usize,
    pub channel: Channel,
    pub provider: String,
    pub status: AttemptStatus,
    pub error: Option<String>,
    /// The provider's id for what it accepted.
    pub provider_id: Option<String>,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

impl AttemptView {
    pub(crate) fn all_of(record: &Record) -> Vec<Self> {
        let message = record.message();
        let view = |(Attempt { provider, started, result }, attempt_number)| {
            let status = result.map_or(AttemptStatus::Started, |result| result.status);
            let detail = result.and_then(|result| result.detail.clone());
            let (provider_id, error) =
                if status == AttemptStatus::Sent { (detail, None) } else { (None, detail) };
            let took = result.map(|result| std::time::Duration::from_millis(result.millis));
            AttemptView {
                attempt_number,
                channel: message.spec.channel,
                provider: provider.to_owned(),
                status,
                error,
                provider_id,
                started_at: Timestamp(started),
                completed_at: took.map(|took| Timestamp(started + took)),
            }
        };
        message.attempts().into_iter().zip(1..).map(view).collect()
    }
}
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CancelAnswer {
    pub cancelled: usize,
    pub too_late: usize,
    /// If false, attempts were under way or time ran out. No new attempt starts, but ask again to
    /// learn how those ended.
    pub done: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Retried {
    pub id: Uuid,
    pub status: Status,
    pub reason: Option<String>,
    pub attempt_count: usize,
    /// Whether this request sent it.
    pub delivered: bool,
}
