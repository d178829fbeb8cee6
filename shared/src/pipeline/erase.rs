//! Erases a person: their addresses and the content of what they were sent. That something was sent,
//! when and with what result, stays.

use super::{LetterFilter, Pipeline};
use crate::{
    channel::Channel,
    dead_letter::DeadLetter,
    event::{Blob, Record},
    json::Json,
    message::Status,
    recipient::{Audience, Recipient},
    store::{Chunks, Hit, Item, Kind, List, Membership, Result, Row, Stored, Walk},
};

const ERASED: &str = "[erased]";

/// Everything that gives the person away.
struct Traces {
    id: String,
    /// In lower case.
    words: Vec<String>,
}

impl Traces {
    fn learn(&mut self, recipient: &Recipient) {
        let written = [
            &recipient.name,
            &recipient.email,
            &recipient.phone,
            &recipient.webhook_url,
            &recipient.slack_url,
            &recipient.push_endpoint,
        ];
        let tidied = recipient.addresses().map(|address| address.expose().to_owned());
        for word in written
            .into_iter()
            .flatten()
            .cloned()
            .chain(tidied)
            .map(|word| word.trim().to_lowercase())
        {
            if word.len() > 2 && !self.words.contains(&word) {
                self.words.push(word);
            }
        }
    }

    fn are_in(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        let is_whole = |(at, word): (usize, &str)| {
            !text[..at].ends_with(char::is_alphanumeric)
                && !text[at + word.len()..].starts_with(char::is_alphanumeric)
        };
        self.words.iter().any(|word| text.match_indices(word.as_str()).any(is_whole))
    }

    /// For a payload that others are still to be sent: takes out only what names this person.
    fn removed_from(&self, json: &Json) -> Json {
        match json {
            Json::String(text) if self.are_in(text) => match Json::parse(text) {
                Ok(inner @ Json::Object(_)) => {
                    self.removed_from(&inner).to_string().as_str().into()
                }
                _ => ERASED.into(),
            },
            Json::Array(items) => {
                Json::Array(items.iter().map(|item| self.removed_from(item)).collect())
            }
            Json::Object(fields) => Json::Object(std::sync::Arc::new(
                fields
                    .iter()
                    .map(|(name, value)| (name.clone(), self.removed_from(value)))
                    .collect(),
            )),
            other => other.clone(),
        }
    }
}

impl Pipeline {
    /// False if work under way, or the time limit, got in the way; asking again carries on.
    pub async fn erase(&self, tenant: &str, id: &str, until: crate::clock::Time) -> Result<bool> {
        let stored =
            self.table.recipient(tenant, id).await?.map(|stored| stored.into_value().recipient);
        let mut person = stored.unwrap_or_default();
        // An inline recipient without an id goes by an address.
        person.email = person.email.or(id.contains('@').then(|| id.to_owned()));
        person.phone = person.phone.or(id.starts_with('+').then(|| id.to_owned()));
        let mut traces = Traces { id: id.to_owned(), words: Vec::new() };
        traces.learn(&person);
        let by_address = Recipient { id: None, ..person.clone() };
        let mut names: Vec<_> = Channel::ALL
            .into_iter()
            .filter_map(|channel| by_address.identity(channel))
            .chain([id.to_owned()])
            .collect();
        names.sort();
        names.dedup();

        let feeds =
            names.iter().flat_map(|name| List::all_about(name)).map(|list| list.feed(Some(tenant)));
        let (walk, mut from, mut is_done) = (Walk::forwards(feeds), None, true);
        loop {
            let page = self
                .table
                .page(walk.clone(), from.as_ref(), 100, |_: &Hit, row: &Row| Ok([row.clone()]))
                .await?;
            for row in &page.items {
                is_done &= self.erase_from(row, tenant, &names, &mut traces).await?;
            }
            from = page.next;
            match from {
                None => break,
                Some(_) if self.now() >= until => return Ok(false),
                Some(_) => {}
            }
        }
        self.erase_from_dead_letters(tenant, &traces).await?;
        if is_done {
            self.forget(tenant, id, &traces).await?;
        }
        Ok(is_done)
    }

    async fn erase_from(
        &self,
        row: &Row,
        tenant: &str,
        names: &[String],
        traces: &mut Traces,
    ) -> Result<bool> {
        if Kind::of(&row.key).is_none() {
            let membership = row.decode::<Membership>()?;
            if membership.tenant == tenant && membership.recipient == traces.id {
                self.table.delete(&row.key).await?;
            }
            return Ok(true);
        }
        let mut record = row.decode::<Record>()?;
        let is_theirs =
            record.message.as_ref().is_none_or(|message| names.contains(&message.recipient()));
        if record.event.tenant != tenant || !is_theirs {
            return Ok(true);
        }
        if let Some(Audience::Inline(recipient)) =
            record.message.as_ref().map(|message| &message.intent.to)
        {
            traces.learn(recipient);
        }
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

    async fn erase_from_dead_letters(&self, tenant: &str, traces: &Traces) -> Result<()> {
        let (filter, mut from) =
            (LetterFilter { tenant: Some(tenant.to_owned()), ..LetterFilter::default() }, None);
        loop {
            let page = self.dead_letters(&filter, from.as_ref(), 100).await?;
            for mut letter in page.items {
                let body = self.body_of(&letter).await?;
                if traces.are_in(&body) {
                    let body = Json::parse(&body)
                        .map_or(ERASED.to_owned(), |json| traces.removed_from(&json).to_string());
                    self.rewrite(&mut letter, &body).await?;
                }
            }
            from = page.next;
            if from.is_none() {
                return Ok(());
            }
        }
    }

    async fn rewrite(&self, letter: &mut Stored<DeadLetter>, body: &str) -> Result<bool> {
        let mut chunks = Chunks::new(letter.key());
        letter.set_body(body, &mut chunks);
        let kept = [letter.body.clone()];
        self.replace_blobs(letter, chunks, &kept).await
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
    async fn forget(&self, tenant: &str, id: &str, traces: &Traces) -> Result<()> {
        for address in
            traces.words.iter().filter_map(|word| crate::recipient::Address::any(word).ok())
        {
            if let Some(mut entry) = self.table.suppression(tenant, &address.fingerprint()).await? {
                let blank = |entry: &mut crate::preferences::Suppression| {
                    entry.detail.clear();
                    entry.address.take().is_some()
                };
                self.table.update(&mut entry, blank).await?;
            }
        }
        self.table.delete_recipient(tenant, id).await
    }
}
