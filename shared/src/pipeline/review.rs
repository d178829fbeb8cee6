//! Trims what cannot simply expire: an item that messages or chunks depend on.

use super::Pipeline;
use crate::{
    clock::{DAY, Time},
    dead_letter::DeadLetter,
    event::{Phase, Record},
    store::{Item, Kind, Result, Stored, Walk},
};

impl Pipeline {
    /// Deletes a ledger once it can catch no more repeats and its messages are gone.
    pub(super) async fn review(&self, mut record: Stored<Record>) -> Result<()> {
        let now = self.now();
        let own =
            record.needed_until(self.catalog.settings.retention()).filter(|&until| now < until);
        let until = match own {
            Some(until) => Some(until),
            None => self.a_message_lasts_until(&record).await?,
        };
        match (until, &mut record.ledger) {
            (Some(until), Some(ledger)) => {
                ledger.phase = Phase::Review(until.max(now + DAY));
                self.table.save(&mut record).await.map(drop)
            }
            _ => self.delete_with_chunks(&record).await.map(drop),
        }
    }

    pub(super) async fn review_letter(&self, mut letter: Stored<DeadLetter>) -> Result<()> {
        match letter.needed_until(self.catalog.settings.retention()) {
            Some(until) if until <= self.now() => self.delete_with_chunks(&letter).await.map(drop),
            Some(until) if letter.review != Some(until) => {
                letter.review = Some(until);
                self.table.save(&mut letter).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    async fn a_message_lasts_until(&self, ledger: &Record) -> Result<Option<Time>> {
        let (identity, retention) = (ledger.event.identity(), self.catalog.settings.retention());
        let mut messages =
            self.table.read(Walk::forwards([Kind::Message.feed(identity.partition)]), None, 1);
        while let Some(row) = messages.next().await?.and_then(|hit| hit.row) {
            let record = row.decode::<Record>()?;
            if record.event.identity() == identity {
                return Ok(Some(record.needed_until(retention).unwrap_or(self.now() + retention)));
            }
        }
        Ok(None)
    }

    /// Chunks first: if this is cut short, their owner is still there to be reviewed again.
    pub(super) async fn delete_with_chunks<T: Item>(&self, owner: &Stored<T>) -> Result<bool> {
        self.table.delete_chunks(&owner.key(), &[]).await?;
        self.table.commit([self.table.deleting(owner)]).await
    }
}
