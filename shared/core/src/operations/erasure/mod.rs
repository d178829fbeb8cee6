//! Erases a person: their addresses and the content of what they were sent. That something was sent,
//! when and with what result, stays.

mod dead_letters;

use std::sync::Arc;

use dead_letters::DeadLetterEraser;
use tocsin_domain::{
    address::Address,
    json::Json,
    message::Status,
    page::{Cursor, PageRequest},
    recipient::{Audience, PersonalData, Recipient},
    record::Record,
    time::{Clock, SECOND, Time},
};
use tocsin_store::{
    AboutRecipient, Chunks, GroupStore, RecipientStore, RecordStore, Result, Stored,
    SuppressionStore, ledger_key,
};

use crate::{Resources, resources::Payloads};

pub struct ErasureProgress {
    /// If false, work under way or the time limit got in the way, and it must be asked for again.
    pub done: bool,
    /// Whether anything of theirs was found this time.
    pub found: bool,
    /// How far into the dead letters it got.
    pub after: Option<Cursor>,
}

impl ErasureProgress {
    /// Notes one thing of theirs.
    fn add(&mut self, is_erased: bool) {
        self.found = true;
        self.done &= is_erased;
    }
}

pub struct Erasure {
    records: RecordStore,
    recipients: RecipientStore,
    groups: GroupStore,
    suppressions: SuppressionStore,
    dead_letters: DeadLetterEraser,
    payloads: Arc<Payloads>,
    clock: Arc<dyn Clock>,
}

impl Erasure {
    pub fn new(resources: &Resources) -> Self {
        Erasure {
            records: resources.store.records.clone(),
            recipients: resources.store.recipients.clone(),
            groups: resources.store.groups.clone(),
            suppressions: resources.store.suppressions.clone(),
            dead_letters: DeadLetterEraser::new(resources),
            payloads: resources.payloads.clone(),
            clock: resources.clock.clone(),
        }
    }

    pub async fn erase(
        &self,
        tenant: &str,
        id: &str,
        after: Option<Cursor>,
        until: Time,
    ) -> Result<ErasureProgress> {
        let stored = self.recipients.get(tenant, id).await?.map(|it| it.recipient);
        let mut erased = ErasureProgress { done: true, found: stored.is_some(), after };
        let (id, personal) = self.identify(tenant, id, stored, until).await?;
        // Each stage gets a moment, however long those before it took.
        let stage = || until.max(self.clock.now() + SECOND * 2);
        self.dead_letters.erase(tenant, &personal, stage(), &mut erased).await?;
        self.erase_from_suppressions(tenant, &personal, &mut erased).await?;
        if !erased.done {
            return Ok(erased);
        }
        // Their own id last: it is what leads to the rest if this must be asked again.
        let until = stage();
        for name in personal.aliases().iter().filter(|alias| **alias != id).chain([&id]) {
            let mut from = None;
            loop {
                let page =
                    self.records.about(tenant, name, PageRequest::new(from.as_ref(), 100)).await?;
                for item in page.items {
                    if is_theirs(&item, name, &id, &personal) {
                        erased.add(self.erase_from(item, &personal).await?);
                    }
                }
                from = page.next;
                if from.is_none() || self.clock.now() >= until {
                    break;
                }
            }
            if !erased.done || from.is_some() {
                return Ok(ErasureProgress { done: false, ..erased });
            }
        }
        self.recipients.delete(tenant, &id).await?;
        Ok(ErasureProgress { after: None, ..erased })
    }

    /// The id that they go by, and what the table knows them by.
    async fn identify(
        &self,
        tenant: &str,
        id: &str,
        stored: Option<Recipient>,
        until: Time,
    ) -> Result<(String, PersonalData)> {
        let (mut id, mut personal) = (id.to_owned(), PersonalData::default());
        let as_address = Address::any(&id).ok();
        match (stored, &as_address) {
            (Some(stored), _) => personal.learn(&stored),
            // An inline recipient without an id goes by an address.
            (None, Some(address)) => id = address.identity(),
            _ => {}
        }

        let mut from = None;
        loop {
            let page =
                self.records.about(tenant, &id, PageRequest::new(from.as_ref(), 1000)).await?;
            page.items
                .iter()
                .filter_map(|item| inline(item, &id))
                .for_each(|recipient| personal.learn(recipient));
            from = page.next;
            if from.is_none() || self.clock.now() >= until {
                break;
            }
        }
        if personal.addresses().next().is_none() {
            let email = matches!(as_address, Some(Address::Email(_))).then(|| id.clone());
            let phone = matches!(as_address, Some(Address::Phone(_))).then(|| id.clone());
            personal.learn(&Recipient { email, phone, ..Recipient::default() });
        }
        Ok((id, personal))
    }

    /// False if work under way got in the way.
    async fn erase_from(&self, item: AboutRecipient, personal: &PersonalData) -> Result<bool> {
        let mut record = match item {
            AboutRecipient::Record(record) => *record,
            AboutRecipient::Membership(it) => return self.groups.remove(&it).await.map(|()| true),
        };
        if record.message.as_ref().is_some_and(|message| message.status() == Status::Sending) {
            return Ok(false);
        }
        // The payload first: once its message is erased, nothing leads to it.
        if record.ledger.is_none() {
            if let Some(mut ledger) = self.records.ledger_of(&record.event).await?
                && !self.erase_payload(&mut ledger, personal).await?
            {
                return Ok(false);
            }
            record.message_mut().erase(self.clock.now());
            return Ok(self.records.save_if_unchanged(&mut record).await?.won());
        }
        record.message.iter_mut().for_each(|message| message.erase(self.clock.now()));
        record.ledger.iter_mut().for_each(|ledger| ledger.about = None);
        self.erase_payload(&mut record, personal).await
    }

    /// All of it goes if there is no other message that could need it.
    async fn erase_payload(
        &self,
        record: &mut Stored<Record>,
        personal: &PersonalData,
    ) -> Result<bool> {
        let event = record.event.clone();
        if record.fan_out().is_some() {
            return Ok(false);
        }
        let Some(ledger) = record.ledger.as_mut() else { return Ok(true) };
        let mut chunks = Chunks::new(ledger_key(&event));
        for blob in [Some(&mut ledger.data), ledger.attributes.as_mut()].into_iter().flatten() {
            let kept = match ledger.shared {
                true => personal.removed_from(&self.records.json(&event, blob).await?),
                false => Json::Null,
            };
            *blob = chunks.add(kept.to_string());
        }
        let is_saved = self.records.replace_payload_if_unchanged(record, chunks).await?;
        self.payloads.forget(&event);
        Ok(is_saved)
    }

    /// Opt-outs and suppressions stay, under hashes, so that the person is still left alone.
    async fn erase_from_suppressions(
        &self,
        tenant: &str,
        personal: &PersonalData,
        erased: &mut ErasureProgress,
    ) -> Result<()> {
        for address in personal.addresses().collect::<Vec<_>>() {
            if let Some(mut entry) =
                self.suppressions.affecting(tenant, &address.fingerprint()).await?
            {
                erased.found |= entry.address.is_some();
                self.suppressions.erase_address(&mut entry).await?;
            }
        }
        Ok(())
    }
}

/// Whether something that is listed under `name`, their `id` or an alias, is theirs.
fn is_theirs(item: &AboutRecipient, name: &str, id: &str, personal: &PersonalData) -> bool {
    match item {
        _ if name != id => inline(item, name).is_some_and(|other| personal.could_be(other)),
        AboutRecipient::Record(record) => {
            record.message.as_ref().is_none_or(|message| message.recipient() == id)
        }
        AboutRecipient::Membership(membership) => membership.recipient == id,
    }
}

/// The recipient that a record has written out, if they go by `name`.
fn inline<'a>(item: &'a AboutRecipient, name: &str) -> Option<&'a Recipient> {
    let AboutRecipient::Record(record) = item else { return None };
    match &record.message.as_ref().filter(|message| message.recipient() == name)?.spec.to {
        Audience::Inline(recipient) => Some(recipient),
        _ => None,
    }
}
