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
    message::{Message, Shelf},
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
        let is_ours = |owner: Option<&str>| tenant.is_none() || owner == tenant;
        let subject = |_: &Hit, row: &Row| {
            Ok(match Kind::of(&row.key) {
                Some(Kind::Event) => Some(row.decode::<Record>()?)
                    .filter(|record| is_ours(Some(&record.event.tenant)) && !record.is_purged())
                    .map(Subject::from),
                Some(Kind::DeadLetter) => Some(row.decode::<DeadLetter>()?)
                    .filter(|letter| is_ours(letter.tenant()))
                    .filter(|letter| letter.closed_at().is_some_and(|closed| closed <= until))
                    .map(Subject::from),
                _ => None,
            })
        };
        let walk = Walk::forwards([List::Records.feed(tenant)]).between(None, Some(until));
        self.table.page(walk, from, take, subject).await
    }

    pub(super) async fn purge_event(
        &self,
        mut ledger: Stored<Record>,
        until: Time,
        stop: Time,
    ) -> Result<Effect> {
        let is_spent = async |record: Stored<Record>| self.is_spent(&record, until).await;
        if ledger.fan_out().is_some()
            || !self.is_spent(&ledger, until).await?
            || !self.all_messages(&ledger, is_spent).await?
        {
            return Ok(Effect::Unchanged);
        }
        // Conditional, and before the payload goes: a message that was just retried keeps both.
        let delete = async |record: Stored<Record>| {
            Ok(self.now() < stop
                && self.is_spent(&record, until).await?
                && self.table.commit([self.table.deleting(&record)]).await?)
        };
        if !self.all_messages(&ledger, delete).await? {
            return Ok(if self.now() < stop { Effect::Unchanged } else { Effect::Unfinished });
        }
        let has_chunks = ledger.ledger.as_ref().is_some_and(|l| !matches!(l.phase, Phase::Whole));
        ledger.purge(self.catalog.settings.retention());
        let is_purged = self.table.save(&mut ledger).await?.won();
        if is_purged && has_chunks {
            self.table.delete_chunks(&ledger.key(), &[]).await?;
        }
        Ok(is_purged.into())
    }

    /// Whether nothing needs the message in `record`, if it has one, nor its event's payload.
    async fn is_spent(&self, record: &Record, until: Time) -> Result<bool> {
        let is_over = |message: &Message| {
            message.ended_at().is_some_and(|ended| ended <= until)
                && message.shelf().is_none_or(|shelf| shelf == Shelf::Archived)
        };
        let Some(message) = &record.message else { return Ok(true) };
        let carrier = match message.digested_into {
            Some(id) => self.table.find_message(id).await?,
            None => None,
        };
        Ok(is_over(message) && carrier.is_none_or(|carrier| is_over(carrier.message())))
    }

    /// Whether `holds` does for each message that is stored apart from `ledger`.
    async fn all_messages<F: Future<Output = Result<bool>>>(
        &self,
        ledger: &Record,
        holds: impl Fn(Stored<Record>) -> F,
    ) -> Result<bool> {
        if ledger.ledger.as_ref().is_none_or(|ledger| matches!(ledger.phase, Phase::Whole)) {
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
