//! Erases a person: their addresses and the content of what they were sent. That something was sent,
//! when and with what result, stays.

mod letters;

use super::Pipeline;
use crate::{
    clock::{SECOND, Time},
    event::{Blob, Record},
    json::Json,
    message::Status,
    recipient::{Address, Audience, Recipient, Traces},
    store::{Chunks, Cursor, Hit, Item, Kind, List, Membership, Result, Row, Stored, Walk},
};

#[derive(serde::Serialize, utoipa::ToSchema)]
pub struct Erased {
    /// If false, work under way or the time limit got in the way: ask again.
    done: bool,
    /// Whether this request found anything of theirs.
    found: bool,
    /// How far it got. Pass it as `after` when you ask again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    after: Option<Cursor>,
}

impl Erased {
    /// Notes one thing of theirs.
    fn add(&mut self, is_erased: bool) {
        (self.found, self.done) = (true, self.done && is_erased);
    }
}

impl Pipeline {
    pub async fn erase(
        &self,
        tenant: &str,
        id: &str,
        after: Option<Cursor>,
        until: Time,
    ) -> Result<Erased> {
        let stored = self.table.recipient(tenant, id).await?.map(|it| it.into_value().recipient);
        let mut erased = Erased { done: true, found: stored.is_some(), after };
        let (id, traces) = self.traces_of(tenant, id, stored, until).await?;
        // Each stage gets a moment, however long those before it took.
        let stage = || until.max(self.now() + SECOND * 2);
        self.erase_from_dead_letters(tenant, &traces, stage(), &mut erased).await?;
        self.erase_from_suppressions(tenant, &traces, &mut erased).await?;
        if !erased.done {
            return Ok(erased);
        }
        // Their own id last: it is what leads to the rest if this must be asked again.
        let until = stage();
        for name in traces.aliases().iter().filter(|alias| **alias != id).chain([&id]) {
            let mut from = None;
            loop {
                let row = |_: &Hit, row: &Row| Ok([row.clone()]);
                let page = self.table.page(about(tenant, name), from.as_ref(), 100, row).await?;
                for row in &page.items {
                    if is_theirs(row, tenant, (name, *name == id), &traces)? {
                        erased.add(self.erase_from(row, &traces).await?);
                    }
                }
                from = page.next;
                if from.is_none() || self.now() >= until {
                    break;
                }
            }
            if !erased.done || from.is_some() {
                return Ok(Erased { done: false, ..erased });
            }
        }
        self.table.delete_recipient(tenant, &id).await?;
        Ok(Erased { after: None, ..erased })
    }

    /// The id that they go by, and what the table knows them by.
    async fn traces_of(
        &self,
        tenant: &str,
        id: &str,
        stored: Option<Recipient>,
        until: Time,
    ) -> Result<(String, Traces)> {
        let (mut id, mut traces) = (id.to_owned(), Traces::default());
        let as_address = Address::any(&id).ok();
        match (stored, &as_address) {
            (Some(stored), _) => traces.learn(&stored),
            // An inline recipient without an id goes by an address.
            (None, Some(address)) => id = address.identity(),
            _ => {}
        }
        let written_out = |_: &Hit, row: &Row| {
            Ok(row.record()?.and_then(|record| inline(&record, tenant, &id).cloned()))
        };
        let mut from = None;
        loop {
            let page = self.table.page(about(tenant, &id), from.as_ref(), 100, written_out).await?;
            page.items.iter().for_each(|recipient| traces.learn(recipient));
            from = page.next;
            if from.is_none() || self.now() >= until {
                break;
            }
        }
        if traces.addresses().next().is_none() {
            let email = matches!(as_address, Some(Address::Email(_))).then(|| id.clone());
            let phone = matches!(as_address, Some(Address::Phone(_))).then(|| id.clone());
            traces.learn(&Recipient { email, phone, ..Recipient::default() });
        }
        Ok((id, traces))
    }

    /// False if work under way got in the way.
    async fn erase_from(&self, row: &Row, traces: &Traces) -> Result<bool> {
        if Kind::of(&row.key).is_none() {
            return self.table.delete(&row.key).await.map(|()| true);
        }
        let mut record = row.decode::<Record>()?;
        if record.message.as_ref().is_some_and(|message| message.status() == Status::Sending) {
            return Ok(false);
        }
        // The payload first: once its message is erased, nothing leads to it.
        if record.ledger.is_none() {
            if let Some(mut ledger) = self.table.get::<Record>(&record.event.key()).await?
                && !self.erase_payload(&mut ledger, traces).await?
            {
                return Ok(false);
            }
            record.message_mut().erase(self.now());
            return Ok(self.table.save(&mut record).await?.won());
        }
        record.message.iter_mut().for_each(|message| message.erase(self.now()));
        record.ledger.iter_mut().for_each(|ledger| ledger.about = None);
        self.erase_payload(&mut record, traces).await
    }

    /// All of it goes if there is no other message that could need it.
    async fn erase_payload(&self, record: &mut Stored<Record>, traces: &Traces) -> Result<bool> {
        let key = record.key();
        if record.fan_out().is_some() {
            return Ok(false);
        }
        let Some(ledger) = record.ledger.as_mut() else { return Ok(true) };
        let mut chunks = Chunks::new(key.clone());
        for blob in [Some(&mut ledger.data), ledger.attributes.as_mut()].into_iter().flatten() {
            let kept = match ledger.shared {
                true => traces.removed_from(&self.table.blob(&key, blob, Json::parse).await?),
                false => Json::Null,
            };
            *blob = chunks.add(kept.to_string());
        }
        let kept: Vec<Blob> =
            [Some(ledger.data.clone()), ledger.attributes.clone()].into_iter().flatten().collect();
        let is_saved = self.replace_blobs(record, chunks, &kept).await?;
        self.events.forget(&key.sk);
        Ok(is_saved)
    }

    async fn replace_blobs<T: Item>(
        &self,
        owner: &mut Stored<T>,
        chunks: Chunks,
        kept: &[Blob],
    ) -> Result<bool> {
        self.table.put_chunks(chunks).await?;
        let is_saved = self.table.save(owner).await?.won();
        if is_saved {
            self.table.delete_chunks(&owner.key(), kept).await?;
        }
        Ok(is_saved)
    }

    /// Opt-outs and suppressions stay, under hashes, so that the person is still left alone.
    async fn erase_from_suppressions(
        &self,
        tenant: &str,
        traces: &Traces,
        erased: &mut Erased,
    ) -> Result<()> {
        for address in traces.addresses().collect::<Vec<_>>() {
            if let Some(mut entry) = self.table.suppression(tenant, &address.fingerprint()).await? {
                erased.found |= entry.address.is_some();
                let blank = |entry: &mut crate::preferences::Suppression| {
                    entry.detail.clear();
                    entry.address.take().is_some()
                };
                self.table.update(&mut entry, blank).await?;
            }
        }
        Ok(())
    }
}

fn about(tenant: &str, name: &str) -> Walk {
    Walk::forwards(List::all_about(name).map(|list| list.feed(Some(tenant))))
}

/// Whether a record or a membership that is listed under `name`, their id or an alias, is theirs.
fn is_theirs(
    row: &Row,
    tenant: &str,
    (name, is_id): (&str, bool),
    traces: &Traces,
) -> Result<bool> {
    let Some(record) = row.record()? else {
        let membership = row.decode::<Membership>()?;
        return Ok(is_id && membership.tenant == tenant && membership.recipient == name);
    };
    Ok(record.event.tenant == tenant
        && match is_id {
            true => record.message.as_ref().is_none_or(|message| message.recipient() == name),
            false => inline(&record, tenant, name).is_some_and(|other| traces.could_be(other)),
        })
}

/// The recipient that `record` has written out, if they go by `name`.
fn inline<'a>(record: &'a Record, tenant: &str, name: &str) -> Option<&'a Recipient> {
    let message = record.message.as_ref().filter(|message| message.recipient() == name)?;
    match &message.intent.to {
        Audience::Inline(recipient) if record.event.tenant == tenant => Some(recipient),
        _ => None,
    }
}
