//! Makes and reads dead letters.

use std::{borrow::Cow, sync::Arc};

use tocsin_catalog::Catalog;
use tocsin_domain::{
    arrival::Arrival,
    dead_letter::{DeadLetter, DeadLetterReason, Origin, PREVIEW, Refusal},
    event::{EventMeta, HOPS},
    filter::DeadLetterFilter,
    id::{DeadLetterId, ItemKey},
    outcome::MAX_HOPS,
    page::{Page, PageRequest},
    scope::TenantScope,
    text::shorten,
    time::Clock,
};
use tocsin_store::{
    Chunks, DeadLetterStore, DueStore, Result, StoreError, Stored, dead_letter_key,
};

use crate::Resources;

/// What a dead letter keeps of an input.
pub struct Original<'a> {
    pub body: Cow<'a, str>,
    pub arrival: Cow<'a, Arrival>,
    /// Tells this delivery from another with the same body, and is the same for a redelivery.
    pub delivery: String,
    /// What could be read of its event.
    pub event: Option<EventMeta>,
}

pub struct DeadLetters {
    store: DeadLetterStore,
    due: DueStore,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl DeadLetters {
    pub fn new(resources: &Resources) -> Self {
        DeadLetters {
            store: resources.store.dead_letters.clone(),
            due: resources.store.due.clone(),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        }
    }

    pub(crate) async fn add_input(&self, original: &Original<'_>, refusal: Refusal) -> Result<()> {
        let origin = Origin::Intake(original.arrival.clone().into_owned());
        self.add(&original.delivery, &original.body, original.event.clone(), origin, refusal).await
    }

    /// For a stored item that the relay cannot read.
    pub(crate) async fn add_unreadable(&self, key: &ItemKey, error: &StoreError) -> Result<()> {
        self.add_record(key, "relay", None, DeadLetterReason::Unreadable.because(error)).await
    }

    /// Stops calling workers to a record that is due, and leaves a dead letter to say so.
    pub(crate) async fn quarantine(&self, key: &ItemKey, refusal: Refusal) -> Result<()> {
        let Some(overdue) = self.due.overdue(key).await? else { return Ok(()) };
        // Named for the record's last write, so that several hints make one dead letter.
        self.add_record(key, overdue.version(), overdue.event.clone(), refusal).await?;
        self.due.quarantine_if_unchanged(&overdue).await
    }

    async fn add_record(
        &self,
        key: &ItemKey,
        delivery: &str,
        event: Option<EventMeta>,
        refusal: Refusal,
    ) -> Result<()> {
        let body = serde_json::to_string(key).expect("plain data");
        self.add(delivery, &body, event, Origin::Record, refusal).await
    }

    async fn add(
        &self,
        delivery: &str,
        body: &str,
        event: Option<EventMeta>,
        origin: Origin,
        refusal: Refusal,
    ) -> Result<()> {
        let id = DeadLetterId::new(event.as_ref().map(|event| event.id.as_str()), delivery, body);
        let reason = refusal.reason.to_string();
        let mut chunks = Chunks::new(dead_letter_key(id));
        let letter = DeadLetter {
            id,
            at: self.clock.now(),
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
            handlings: Vec::new(),
            expire_at: None,
        };
        if self.store.add_if_absent(letter, chunks).await? {
            tracing::warn!(dead_letter = %id, reason, "dead letter");
        }
        Ok(())
    }

    pub async fn find(
        &self,
        scope: &TenantScope,
        id: DeadLetterId,
    ) -> Result<Option<Stored<DeadLetter>>> {
        self.store.find(scope, id).await
    }

    /// The open ones.
    pub async fn list(
        &self,
        filter: &DeadLetterFilter,
        request: PageRequest<'_>,
    ) -> Result<Page<Stored<DeadLetter>>> {
        self.store.list(filter, request).await
    }

    /// The original.
    pub async fn body(&self, letter: &DeadLetter) -> Result<String> {
        self.store.text(letter, &letter.body).await
    }

    pub async fn correction(&self, letter: &DeadLetter) -> Result<Option<String>> {
        match &letter.correction {
            Some(correction) => self.store.text(letter, &correction.body).await.map(Some),
            None => Ok(None),
        }
    }

    pub fn is_sensitive(&self, letter: &DeadLetter) -> bool {
        letter.correction.as_ref().is_some_and(|correction| correction.sensitive)
            || letter.event.as_ref().is_some_and(|event| self.catalog.is_sensitive(event))
    }
}
