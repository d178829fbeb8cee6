//! Recipients' inboxes. A token says whose.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tocsin_domain::{
    id::MessageId,
    message::{InboxFolder, Message},
    page::{Page, PageRequest},
    record::Record,
    scope::TenantScope,
    time::{Clock, Time},
    token::RecipientToken,
};
use tocsin_store::{RecordStore, Result, Stored};

use super::Messages;
use crate::Resources;

/// Unread messages are counted up to this many.
const MAX_UNREAD: usize = 1000;

pub struct Inboxes {
    records: RecordStore,
    messages: Messages,
    clock: Arc<dyn Clock>,
}

impl Inboxes {
    pub fn new(resources: &Resources) -> Self {
        Inboxes {
            records: resources.store.records.clone(),
            messages: Messages::new(resources),
            clock: resources.clock.clone(),
        }
    }

    pub async fn find(
        &self,
        owner: &RecipientToken,
        id: MessageId,
    ) -> Result<Option<Stored<Record>>> {
        let record = self.messages.find(&TenantScope::one(&owner.tenant), id).await?;
        let is_theirs =
            |message: &Message| message.inbox.is_some() && message.recipient() == owner.recipient;
        Ok(record.filter(|record| is_theirs(record.message())))
    }

    /// Newest first.
    pub async fn list(
        &self,
        owner: &RecipientToken,
        folders: &[InboxFolder],
        request: PageRequest<'_>,
    ) -> Result<Page<Stored<Record>>> {
        self.records.inbox(&owner.tenant, &owner.recipient, folders, request).await
    }

    pub async fn unread(&self, owner: &RecipientToken) -> Result<usize> {
        let page = self.list(owner, &[InboxFolder::Unread], PageRequest::first(MAX_UNREAD)).await?;
        Ok(page.items.len())
    }

    /// False if time ran out first.
    pub async fn read_all(&self, owner: &RecipientToken, until: Time) -> Result<bool> {
        let mut from = None;
        loop {
            let page = self
                .list(owner, &[InboxFolder::Unread], PageRequest::new(from.as_ref(), 100))
                .await?;
            let mark = |mut record| async move { self.messages.mark_read(&mut record).await };
            stream::iter(page.items).map(mark).buffer_unordered(25).try_collect::<()>().await?;
            from = page.next;
            if from.is_none() || self.clock.now() >= until {
                return Ok(from.is_none());
            }
        }
    }

    pub async fn archive(&self, record: &mut Stored<Record>) -> Result<()> {
        self.records.update_message(record, |message| message.archive(self.clock.now())).await
    }
}
