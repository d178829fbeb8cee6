//! Finds events and messages, and does to one message what needs no provider.

use std::sync::Arc;

use tocsin_domain::{
    filter::MessageFilter,
    id::MessageId,
    message::{Retry, Status},
    page::{Page, PageRequest},
    record::Record,
    scope::TenantScope,
    time::{Clock, MINUTE},
};
use tocsin_store::{RecordStore, Result, Stored};

use crate::{Resources, rosters::Rosters};

pub struct Messages {
    records: RecordStore,
    rosters: Rosters,
    clock: Arc<dyn Clock>,
}

impl Messages {
    pub fn new(resources: &Resources) -> Self {
        Messages {
            records: resources.store.records.clone(),
            rosters: Rosters::new(resources),
            clock: resources.clock.clone(),
        }
    }

    pub async fn find(&self, scope: &TenantScope, id: MessageId) -> Result<Option<Stored<Record>>> {
        self.records.find_message(scope, id).await
    }

    pub async fn list(
        &self,
        filter: &MessageFilter,
        request: PageRequest<'_>,
    ) -> Result<Page<Stored<Record>>> {
        self.records.messages(filter, request).await
    }

    /// The ledgers of events with this id, oldest first.
    pub async fn ledgers(&self, scope: &TenantScope, event_id: &str) -> Result<Vec<Record>> {
        self.records.ledgers(scope, event_id).await
    }

    /// Gives a failed message its whole schedule again. False if it is not failed any more.
    pub(super) async fn reopen(&self, record: &mut Stored<Record>, by: &str) -> Result<bool> {
        let is_reopened = record.message().status() == Status::Failed
            && self.rosters.reopen(record, by, Retry::Afresh).await?.is_ok();
        let message = record.message_mut();
        if message.spec.order.is_some() || message.is_gathering() {
            // Gives the rest of its lane or digest time to be reopened too.
            message.wake(self.clock.now() + MINUTE);
        }
        if !is_reopened || !self.records.save_if_unchanged(record).await?.won() {
            return Ok(false);
        }
        self.rosters.join(record).await?;
        Ok(true)
    }

    pub async fn mark_read(&self, record: &mut Stored<Record>) -> Result<()> {
        self.records.update_message(record, |message| message.mark_read(self.clock.now())).await
    }
}
