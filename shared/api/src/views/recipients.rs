//! Recipients and groups as the API shows them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tocsin_core::{StoredRecipient, operations::ErasureProgress};
use tocsin_domain::{
    page::Cursor,
    recipient::{QuietHours, Recipient},
};
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Serialize, ToSchema)]
pub struct GroupMember {
    pub id: String,
}

#[derive(Serialize, ToSchema)]
pub struct MembersChanged {
    pub added: usize,
    pub removed: usize,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = StoredRecipient)]
pub struct RecipientView {
    pub id: String,
    pub tenant: String,
    pub name: Option<String>,
    pub email: Option<String>,
    pub phone: Option<String>,
    pub webhook_url: Option<String>,
    pub slack_url: Option<String>,
    pub push_endpoint: Option<String>,
    pub locale: Option<String>,
    pub time_zone: Option<String>,
    pub quiet_hours: Option<QuietHours>,
    /// Any JSON object of up to 8 KB, for templates and `when`.
    #[schema(value_type = Option<Object>)]
    pub data: Option<Map<String, Value>>,
    pub created_at: Timestamp,
}

impl From<StoredRecipient> for RecipientView {
    fn from(StoredRecipient { tenant, id, created, recipient, .. }: StoredRecipient) -> Self {
        RecipientView {
            id,
            tenant,
            name: recipient.name,
            email: recipient.email,
            phone: recipient.phone,
            webhook_url: recipient.webhook_url,
            slack_url: recipient.slack_url,
            push_endpoint: recipient.push_endpoint,
            locale: recipient.locale,
            time_zone: recipient.time_zone,
            quiet_hours: recipient.quiet_hours,
            data: recipient.data,
            created_at: Timestamp(created),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct EndpointSecret {
    pub secret: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub imported: usize,
    pub errors: Vec<RowError>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RowError {
    pub row: usize,
    pub error: String,
}

/// How to reach someone. Has no `Debug`, because it holds addresses.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = Recipient)]
pub struct RecipientFields {
    pub id: Option<String>,
    pub name: Option<String>,
    pub email: Option<String>,
    /// With `+` and the country code.
    pub phone: Option<String>,
    pub webhook_url: Option<String>,
    /// A Slack incoming webhook.
    pub slack_url: Option<String>,
    /// The ARN of an SNS platform endpoint.
    pub push_endpoint: Option<String>,
    pub locale: Option<String>,
    /// An IANA zone, like `Europe/Vienna`. Quiet hours are in UTC without one.
    pub time_zone: Option<String>,
    pub quiet_hours: Option<QuietHours>,
    /// Any JSON object of up to 8 KB, for templates and `when`.
    #[schema(value_type = Option<Object>)]
    pub data: Option<Map<String, Value>>,
}

impl From<RecipientFields> for Recipient {
    fn from(fields: RecipientFields) -> Self {
        Recipient {
            id: fields.id,
            name: fields.name,
            email: fields.email,
            phone: fields.phone,
            webhook_url: fields.webhook_url,
            slack_url: fields.slack_url,
            push_endpoint: fields.push_endpoint,
            locale: fields.locale,
            time_zone: fields.time_zone,
            quiet_hours: fields.quiet_hours,
            data: fields.data,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Erased {
    /// If false, work under way or the time limit got in the way: ask again.
    pub done: bool,
    /// Whether this request found anything of theirs.
    pub found: bool,
    /// How far it got. Pass it as `after` when you ask again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub after: Option<Cursor>,
}

impl From<ErasureProgress> for Erased {
    fn from(ErasureProgress { done, found, after }: ErasureProgress) -> Self {
        Erased { done, found, after }
    }
}
