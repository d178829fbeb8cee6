//! The inbox as a browser sees it.

use serde::Serialize;
use tocsin_domain::{
    message::InboxFolder,
    record::Record,
    token::{Purpose, RecipientToken},
};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Timestamp;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InboxToken {
    pub token: String,
    pub expires_at: Timestamp,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InboxMessage {
    pub id: Uuid,
    pub r#type: String,
    pub category: Option<String>,
    /// Plain text, as is the body.
    pub subject: Option<String>,
    pub body: String,
    pub created_at: Timestamp,
    pub read_at: Option<Timestamp>,
    pub archived: bool,
}

impl InboxMessage {
    pub(crate) fn of(record: &Record, owner: &RecipientToken) -> Self {
        let message = record.message();
        let may_read = !record.event.sensitive
            || matches!(owner.purpose, Purpose::Inbox { sees_sensitive: true, .. });
        let text = message.inbox.as_ref().filter(|_| may_read);
        InboxMessage {
            id: message.spec.id.0,
            r#type: record.event.kind.clone(),
            category: message.spec.options.category.clone(),
            subject: text.and_then(|text| text.subject.clone()),
            body: text.map(|text| text.body.clone()).unwrap_or_default(),
            created_at: Timestamp(message.created),
            read_at: message.read_at().map(Timestamp),
            archived: message.folder() == Some(InboxFolder::Archived),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Unread {
    /// Counted up to 1,000.
    pub unread: usize,
}

#[derive(Serialize, ToSchema)]
pub struct AllRead {
    /// If false, time ran out: ask again.
    pub done: bool,
}
