//! Events and their messages.

mod item;
mod lists;
mod payloads;

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue::S;
use futures_util::FutureExt;
pub use lists::AboutRecipient;
use tocsin_domain::{
    event::EventMeta,
    id::{ItemKey, MessageId},
    message::{Message, State},
    record::Record,
    scope::TenantScope,
    time::Time,
};

use crate::{
    ItemKind, Race, Result, StoreError, Stored, Write,
    error::failed_to,
    layout::{List, Partitions, Position},
    ledger_key, record_key,
    table::{Listed, Table, number},
};

#[derive(Clone)]
pub struct RecordStore(pub(crate) Table);

/// How often an event came again. Kept beside its ledger, whose writer a repeat must not disturb.
pub struct Repeats {
    /// A call whose reply was lost counts twice.
    pub count: i64,
    pub last: Time,
}

impl RecordStore {
    pub async fn get(&self, key: &ItemKey) -> Result<Option<Stored<Record>>> {
        self.0.get(key).await
    }

    /// Those that exist.
    pub async fn get_many(&self, keys: Vec<ItemKey>) -> Result<HashMap<ItemKey, Stored<Record>>> {
        let rows = self.0.rows(keys).await?;
        rows.into_iter().map(|(key, row)| Ok((key, row.decode()?))).collect()
    }

    pub async fn ledger_of(&self, event: &EventMeta) -> Result<Option<Stored<Record>>> {
        self.get(&ledger_key(event)).await
    }

    /// `None` also if all that is left there is a purged event's ledger.
    pub async fn message_at(&self, key: &ItemKey) -> Result<Option<Stored<Record>>> {
        Ok(self.get(key).await?.filter(|record| record.message.is_some()))
    }

    /// A message of an event that has several, so that it has a record of its own.
    pub async fn sibling(&self, id: MessageId) -> Result<Option<Stored<Record>>> {
        self.get(&ItemKind::of_message(id)).await
    }

    /// Those that exist, in no order.
    pub async fn siblings(&self, ids: &[MessageId]) -> Result<Vec<Stored<Record>>> {
        let keys = ids.iter().map(|id| ItemKind::of_message(*id)).collect();
        Ok(self.get_many(keys).await?.into_values().collect())
    }

    /// The record that holds a message: its own, or its event's.
    pub async fn find_message(
        &self,
        scope: &TenantScope,
        id: MessageId,
    ) -> Result<Option<Stored<Record>>> {
        let holds_it = |it: &Stored<Record>| it.message.as_ref().is_some_and(|m| m.spec.id == id);
        let record = match self.sibling(id).await? {
            Some(record) => Some(record),
            None => self.ledgers_behind(id).await?.into_iter().find(holds_it),
        };
        Ok(record.filter(|record| record.is_within(scope)))
    }

    /// The tenant of a message that may have been purged since.
    pub async fn tenant_of(&self, id: MessageId) -> Result<Option<String>> {
        Ok(self.ledgers_behind(id).await?.pop().map(|ledger| ledger.into_value().event.tenant))
    }

    /// The ledger of a message's event and, very rarely, others.
    async fn ledgers_behind(&self, id: MessageId) -> Result<Vec<Stored<Record>>> {
        let ledgers = Partitions::under(ItemKind::Event.key(id.partition(), id.event_prefix()));
        self.0.all(ledgers).await?.iter().map(|row| row.decode()).collect()
    }

    /// For a new record, if none exists.
    pub async fn save_if_unchanged(&self, record: &mut Stored<Record>) -> Result<Race<Record>> {
        self.0.save(record).await
    }

    /// Together with `others`: all of it happens or none.
    pub async fn save_together_if_unchanged(
        &self,
        record: &mut Stored<Record>,
        others: Vec<Write>,
    ) -> Result<Race<Record>> {
        self.0.save_with(record, others).await
    }

    /// The write of `record`, if it is unchanged, to be made together with another's.
    pub async fn saving(&self, record: &Stored<Record>) -> Result<Write> {
        self.0.saving_marked(record).await
    }

    pub async fn delete_if_unchanged(&self, record: &Stored<Record>) -> Result<bool> {
        self.0.commit([self.0.deleting(record)]).await
    }

    /// Applies `change` to the current record until the write wins. `change` says whether to write.
    pub async fn update(
        &self,
        record: &mut Stored<Record>,
        change: impl FnMut(&mut Record) -> bool,
    ) -> Result<()> {
        self.0.update(record, change).await
    }

    /// Like [`Self::update`], but a message that is purged meanwhile stays so.
    pub async fn update_message(
        &self,
        record: &mut Stored<Record>,
        mut change: impl FnMut(&mut Message) -> bool,
    ) -> Result<()> {
        for _ in 0..10 {
            if !change(record.message_mut()) {
                return Ok(());
            }
            match self.0.save(record).await? {
                Race::Lost(Some(current)) if current.message.is_some() => *record = *current,
                _ => return Ok(()),
            }
        }
        Err(StoreError::Busy("update a message"))
    }

    /// Enters an attempt in the due index, when the queue message that stood in for that is about
    /// to go. The token stays as it is, so the worker making the attempt is not disturbed.
    pub async fn watch_if_unchanged(&self, record: &Stored<Record>) -> Result<()> {
        let state = record.message.as_ref().map(|message| message.state());
        let (Some(&State::Sending { lease, due: None }), Some(token)) = (state, &record.token)
        else {
            return Ok(());
        };
        let key = record_key(record);
        let due =
            List::Due.index_keys(&Position::new(lease, Some(&record.event.tenant), &key)).remove(0);
        let request = (self.0.client.update_item())
            .update_expression("SET s = :partition, u = :position")
            .expression_attribute_values(":partition", S(due.partition))
            .expression_attribute_values(":position", S(due.position));
        self.0.update_if_unchanged(request, &key, token).await
    }

    /// Makes sure that an attempt which was relying on a queue message is found without it.
    pub async fn watch(&self, event: &EventMeta) -> Result<()> {
        match self.ledger_of(event).await {
            Ok(Some(record)) => self.watch_if_unchanged(&record).await,
            Err(error) if !error.is_undecodable() => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn count_repeat(&self, event: &EventMeta) -> Result<()> {
        let request = (self.0.counter(&repeats_key(event), self.0.now() + self.0.retention))
            .update_expression("SET v = :format, #ttl = :ttl, l = :now ADD n :one")
            .expression_attribute_values(":now", number(self.0.now().0))
            .expression_attribute_values(":one", number(1));
        request.send().boxed().await.map(drop).map_err(failed_to("count a repeat"))
    }

    pub async fn repeats(&self, event: &EventMeta) -> Result<Option<Repeats>> {
        let item = self.0.attributes(&repeats_key(event)).await?;
        let number = |name| item.as_ref()?.get(name)?.as_n().ok()?.parse().ok();
        Ok(number("n").zip(number("l")).map(|(count, last)| Repeats { count, last: Time(last) }))
    }
}

fn repeats_key(event: &EventMeta) -> ItemKey {
    ItemKind::Repeats.beside(&ledger_key(event), "")
}
