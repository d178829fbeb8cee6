//! Deletes what the table's own expiry cannot: an item that messages or chunks depend on.

use std::sync::Arc;

use tocsin_catalog::Catalog;
use tocsin_domain::{
    dead_letter::DeadLetter,
    record::{Phase, Record},
    time::{Clock, DAY, Time},
};
use tocsin_store::{DeadLetterStore, RecordStore, Result, Stored};

use crate::Resources;

pub(super) struct Expiry {
    records: RecordStore,
    dead_letters: DeadLetterStore,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl Expiry {
    pub fn new(resources: &Resources) -> Self {
        Expiry {
            records: resources.store.records.clone(),
            dead_letters: resources.store.dead_letters.clone(),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Deletes a ledger once it can catch no more repeats and its messages are gone.
    pub async fn expire_ledger(&self, mut record: Stored<Record>) -> Result<()> {
        let now = self.clock.now();
        let own =
            record.needed_until(self.catalog.settings.retention()).filter(|&until| now < until);
        let until = match own {
            Some(until) => Some(until),
            None => self.a_message_lasts_until(&record).await?,
        };
        match (until, &mut record.ledger) {
            (Some(until), Some(ledger)) => {
                ledger.phase = Phase::Expiring(until.max(now + DAY));
                self.records.save_if_unchanged(&mut record).await.map(drop)
            }
            _ => self.records.delete_with_chunks_if_unchanged(&record).await.map(drop),
        }
    }

    pub async fn expire_dead_letter(&self, mut letter: Stored<DeadLetter>) -> Result<()> {
        match letter.needed_until(self.catalog.settings.retention()) {
            Some(until) if until <= self.clock.now() => {
                self.dead_letters.delete_with_chunks_if_unchanged(&letter).await.map(drop)
            }
            Some(until) if letter.expire_at != Some(until) => {
                letter.expire_at = Some(until);
                self.dead_letters.save_if_unchanged(&mut letter).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    async fn a_message_lasts_until(&self, ledger: &Record) -> Result<Option<Time>> {
        let retention = self.catalog.settings.retention();
        let mut messages = self.records.messages_beside(&ledger.event, 1);
        while let Some(record) = messages.next().await? {
            if record.event.identity() == ledger.event.identity() {
                return Ok(Some(
                    record.needed_until(retention).unwrap_or(self.clock.now() + retention),
                ));
            }
        }
        Ok(None)
    }
}
