//! Makes and finds dead letters.

use super::{Original, Pipeline};
use crate::{
    dead_letter::{DeadLetter, Origin, PREVIEW, Refusal},
    event::{Blob, HOPS, Head, Record},
    filter::LetterFilter,
    id::DeadLetterId,
    outcome::MAX_HOPS,
    store::{Chunks, Cursor, Hit, Key, List, Page, Place, Result, Stored, Walk},
    text::{name_of, shorten},
};

impl Pipeline {
    pub(super) async fn bury(&self, original: &Original<'_>, refusal: Refusal) -> Result<()> {
        let origin = Origin::Intake(original.arrival.clone().into_owned());
        self.keep(&original.delivery, &original.body, original.event.clone(), origin, refusal).await
    }

    /// Makes sure that an attempt which was relying on a queue message is found without it.
    pub(super) async fn watch(&self, event: &Head) -> Result<()> {
        match self.table.row(&event.key()).await?.map(|row| row.decode()) {
            Some(Ok(record)) => self.table.watch_if_unchanged(&record).await,
            _ => Ok(()),
        }
    }

    /// Stops calling workers to a record that is due, and leaves a dead letter to say so.
    pub(super) async fn set_aside(&self, key: &Key, refusal: Refusal) -> Result<()> {
        let Some(row) = self.table.row(key).await?.filter(|row| row.is_due(self.now())) else {
            return Ok(());
        };
        let event = row.decode::<Record>().ok().map(|record| record.into_value().event);
        // Named for the record's last write, so that several hints make one letter.
        self.bury_record(key, &row.token, event, refusal).await?;
        self.table.set_aside_if_unchanged(&row).await
    }

    pub(super) async fn bury_record(
        &self,
        key: &Key,
        delivery: &str,
        event: Option<Head>,
        refusal: Refusal,
    ) -> Result<()> {
        let body = serde_json::to_string(key).expect("plain data");
        self.keep(delivery, &body, event, Origin::Record, refusal).await
    }

    async fn keep(
        &self,
        delivery: &str,
        body: &str,
        event: Option<Head>,
        origin: Origin,
        refusal: Refusal,
    ) -> Result<()> {
        let id = DeadLetterId::new(event.as_ref().map(|event| event.id.as_str()), delivery, body);
        let reason = name_of(refusal.reason);
        let mut chunks = Chunks::new(id.key());
        let mut letter = Stored::new(DeadLetter {
            id,
            at: self.now(),
            refusal,
            // An outcome that came back unreadable has lost its hop count.
            announce: match &event {
                Some(event) => event.hops.unwrap_or(0) <= MAX_HOPS,
                None => !body.contains(HOPS),
            },
            event,
            origin,
            body: chunks.add_text(body),
            preview: shorten(body, PREVIEW),
            correction: None,
            history: Vec::new(),
            review: None,
        });
        self.table.put_chunks(chunks).await?;
        if self.table.save(&mut letter).await?.won() {
            tracing::warn!(dead_letter = %id, reason, "dead letter");
        }
        Ok(())
    }

    /// The open ones.
    pub async fn dead_letters(
        &self,
        filter: &LetterFilter,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<Stored<DeadLetter>>> {
        let mut walk = Walk { backwards: !filter.oldest_first, ..Walk::default() };
        match &filter.ids {
            None => walk.feeds.push(List::DeadLetters.feed(filter.tenant.as_deref())),
            Some(ids) => {
                for (key, row) in
                    self.table.rows(ids.iter().map(|id| id.key()).collect::<Vec<_>>()).await?
                {
                    let position = Place::new(row.decode::<DeadLetter>()?.at, None, &key).position;
                    walk.extra.push(Hit { position, key, row: Some(row.into()) });
                }
            }
        }
        let matching = |_: &_, row: &crate::store::Row| {
            Ok(Some(row.decode::<DeadLetter>()?).filter(|letter| filter.matches(letter)))
        };
        self.table.page(walk.between(filter.since, filter.until), from, take, matching).await
    }

    /// The original.
    pub async fn body_of(&self, letter: &DeadLetter) -> Result<String> {
        self.text_of(letter, &letter.body).await
    }

    pub async fn text_of(&self, letter: &DeadLetter, blob: &Blob) -> Result<String> {
        self.table.blob(&letter.id.key(), blob, |json| serde_json::from_str(json)).await
    }

    pub fn is_sensitive(&self, letter: &DeadLetter) -> bool {
        letter.correction.as_ref().is_some_and(|correction| correction.sensitive)
            || letter.event.as_ref().is_some_and(|event| self.catalog.is_sensitive(event))
    }
}
