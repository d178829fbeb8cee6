//! Deletes finished records before they would expire.
//!
//! An event goes whole or not at all, since its messages can depend on one another. Its ledger stays
//! behind, emptied of the payload, for as long as it would have caught repeats.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Pipeline,
    jobs::{Effect, Subject},
};
use crate::{
    clock::Time,
    dead_letter::DeadLetter,
    event::{Phase, Record},
    filter::sees,
    message::{Shelf, Status},
    store::{Cursor, Hit, Item, Kind, List, Page, Result, Row, Stored, Walk},
};

impl Pipeline {
    /// The latest time up to which it is safe to purge: a record whose outcomes are unpublished may
    /// be needed to rebuild them.
    pub async fn purge_limit(&self) -> Result<Time> {
        Ok(self.health().await?.outbox_behind.unwrap_or_default())
    }

    /// Events that arrived by `until`, and dead letters that were closed by then.
    pub(super) async fn purgeable(
        &self,
        tenant: Option<&str>,
        until: Time,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<Subject>> {
        let subject = |_: &Hit, row: &Row| {
            Ok(match Kind::of(&row.key) {
                Some(Kind::Event) => Some(row.decode::<Record>()?)
                    .filter(|record| {
                        sees(tenant, Some(&record.event.tenant))
                            && !(record.is_purged() && record.is_whole())
                    })
                    .map(Subject::from),
                Some(Kind::DeadLetter) => Some(row.decode::<DeadLetter>()?)
                    .filter(|letter| sees(tenant, letter.tenant()))
                    .filter(|letter| letter.closed_at().is_some_and(|closed| closed <= until))
                    .map(Subject::from),
                _ => None,
            })
        };
        let walk = Walk::forwards([List::Records.feed(tenant)]).between(None, Some(until));
        self.table.page(walk, from, take, subject).await
    }

    /// Also false if there was not time to see.
    pub(super) async fn may_purge(&self, ledger: &Record, until: Time, stop: Time) -> Result<bool> {
        let is_spent = async |record: Stored<Record>| {
            Ok(self.now() < stop && self.is_spent(&record, until).await?)
        };
        Ok(ledger.fan_out().is_none()
            && self.is_spent(ledger, until).await?
            && self.all_messages(ledger, is_spent).await?)
    }

    pub(super) async fn purge_event(
        &self,
        mut ledger: Stored<Record>,
        until: Time,
        stop: Time,
    ) -> Result<Effect> {
        // Conditional, and before the payload goes: a message that was just retried keeps both.
        let delete = async |record: Stored<Record>| {
            Ok(self.now() < stop
                && self.is_spent(&record, until).await?
                && self.table.commit([self.table.deleting(&record)]).await?)
        };
        if !self.may_purge(&ledger, until, stop).await?
            || !self.all_messages(&ledger, delete).await?
        {
            return Ok(if self.now() < stop { Effect::Unchanged } else { Effect::Unfinished });
        }
        ledger.purge(self.catalog.settings.retention());
        let is_purged = self.table.save(&mut ledger).await?.won();
        // Until it is whole, a purge that was cut short here finds it again.
        if is_purged && !ledger.is_whole() {
            self.table.delete_chunks(&ledger.key(), &[]).await?;
            ledger.ledger.iter_mut().for_each(|ledger| ledger.phase = Phase::Whole);
            let _ = self.table.save(&mut ledger).await?;
        }
        Ok(is_purged.into())
    }

    /// Whether nothing needs the message in `record`, if it has one, nor its event's payload.
    async fn is_spent(&self, record: &Record, until: Time) -> Result<bool> {
        let Some(message) = &record.message else { return Ok(true) };
        let is_over = message.ended_at().is_some_and(|ended| ended <= until)
            && message.shelf().is_none_or(|shelf| shelf == Shelf::Archived);
        let other = match message.digested_into {
            Some(id) => self.table.find_message(id).await?,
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
        let walk = Walk::forwards([Kind::Message.feed(identity.partition)]);
        let mut messages = self.table.read(walk, None, 500);
        while let hits @ [_, ..] = &messages.take(500).await?[..] {
            let mut each = Vec::new();
            for row in hits.iter().filter_map(|hit| hit.row.as_ref()) {
                let record = row.decode::<Record>()?;
                each.extend((record.event.identity() == identity).then(|| holds(record)));
            }
            if stream::iter(each)
                .buffer_unordered(25)
                .try_collect::<Vec<_>>()
                .await?
                .contains(&false)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
