//! Deletes finished records before they would expire.
//!
//! An event goes whole or not at all, since its messages can depend on one another. Its ledger stays
//! behind, emptied of the payload, for as long as it would have caught repeats.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tocsin_catalog::Catalog;
use tocsin_domain::{
    message::{InboxFolder, Status},
    record::{Phase, Record},
    scope::TenantScope,
    time::{Clock, Time},
};
use tocsin_store::{RecordStore, Result, Stored};

use crate::Resources;

pub(super) struct Purger {
    records: RecordStore,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl Purger {
    pub fn new(resources: &Resources) -> Self {
        Purger {
            records: resources.store.records.clone(),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Also false if there was not time to see.
    pub async fn may_purge(&self, ledger: &Record, until: Time, stop: Time) -> Result<bool> {
        let is_spent = async |record: Stored<Record>| {
            Ok(self.clock.now() < stop && self.is_spent(&record, until).await?)
        };
        Ok(ledger.fan_out().is_none()
            && self.is_spent(ledger, until).await?
            && self.all_messages(ledger, is_spent).await?)
    }

    /// False if the event stays, or if there was not time.
    pub async fn purge(&self, mut ledger: Stored<Record>, until: Time, stop: Time) -> Result<bool> {
        // Conditional, and before the payload goes: a message that was just retried keeps both.
        let delete = async |record: Stored<Record>| {
            Ok(self.clock.now() < stop
                && self.is_spent(&record, until).await?
                && self.records.delete_if_unchanged(&record).await?)
        };
        if !self.may_purge(&ledger, until, stop).await?
            || !self.all_messages(&ledger, delete).await?
        {
            return Ok(false);
        }
        ledger.purge(self.catalog.settings.retention());
        let is_purged = self.records.save_if_unchanged(&mut ledger).await?.won();
        // Until it is whole, a purge that was cut short here finds it again.
        if is_purged && !ledger.is_whole() {
            self.records.delete_chunks(&ledger.event).await?;
            ledger.ledger.iter_mut().for_each(|ledger| ledger.phase = Phase::Whole);
            let _ = self.records.save_if_unchanged(&mut ledger).await?;
        }
        Ok(is_purged)
    }

    /// Whether nothing needs the message in `record`, if it has one, nor its event's payload.
    async fn is_spent(&self, record: &Record, until: Time) -> Result<bool> {
        let Some(message) = &record.message else { return Ok(true) };
        let is_over = message.ended_at().is_some_and(|ended| ended <= until)
            && message.folder().is_none_or(|folder| folder == InboxFolder::Archived);
        let other = match message.digested_into {
            Some(id) => {
                self.records.find_message(&TenantScope::one(&record.event.tenant), id).await?
            }
            None => None,
        };
        let carrier = other.as_ref().map_or(message, |other| other.message());
        let is_unsent_digest = carrier.status() != Status::Sent
            && carrier.carried.as_ref().is_some_and(|carried| !carried.events.is_empty());
        Ok(is_over && !is_unsent_digest)
    }

    /// Whether `holds` does for each message that is stored apart from `ledger`.
    async fn all_messages<F: Future<Output = Result<bool>>>(
        &self,
        ledger: &Record,
        holds: impl Fn(Stored<Record>) -> F,
    ) -> Result<bool> {
        if ledger.is_whole() {
            return Ok(true);
        }
        let identity = ledger.event.identity();
        let mut messages = self.records.messages_beside(&ledger.event, 500);
        loop {
            let records = messages.take(500).await?;
            if records.is_empty() {
                return Ok(true);
            }
            let each: Vec<_> = records
                .into_iter()
                .filter(|it| it.event.identity() == identity)
                .map(&holds)
                .collect();
            let held: Vec<_> = stream::iter(each).buffer_unordered(25).try_collect().await?;
            if held.contains(&false) {
                return Ok(false);
            }
        }
    }
}
