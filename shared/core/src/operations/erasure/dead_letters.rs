//! Erases a person from dead letters. No index leads from an address to a dead letter, so all of a
//! tenant's are read, over as many requests as that takes.

use std::sync::Arc;

use tocsin_domain::{
    dead_letter::{DeadLetter, PREVIEW},
    page::PageRequest,
    recipient::PersonalData,
    text::shorten,
    time::{Clock, Time},
};
use tocsin_store::{Chunks, DeadLetterStore, Result, Stored, dead_letter_key};

use crate::{Resources, dead_letters::DeadLetters, operations::ErasureProgress};

pub(super) struct DeadLetterEraser {
    store: DeadLetterStore,
    dead_letters: DeadLetters,
    clock: Arc<dyn Clock>,
}

impl DeadLetterEraser {
    pub fn new(resources: &Resources) -> Self {
        DeadLetterEraser {
            store: resources.store.dead_letters.clone(),
            dead_letters: DeadLetters::new(resources),
            clock: resources.clock.clone(),
        }
    }

    /// Starts at `erased.after`, and moves it past each dead letter that is dealt with.
    pub async fn erase(
        &self,
        tenant: &str,
        personal: &PersonalData,
        until: Time,
        erased: &mut ErasureProgress,
    ) -> Result<()> {
        loop {
            let page =
                self.store.all_of(tenant, PageRequest::new(erased.after.as_ref(), 100)).await?;
            for (cursor, mut letter) in page.items {
                self.erase_from(&mut letter, personal, erased).await?;
                if erased.done {
                    erased.after = Some(cursor.skipping(1));
                    erased.done = self.clock.now() < until;
                }
                if !erased.done {
                    return Ok(());
                }
            }
            let Some(next) = page.next else { return Ok(()) };
            erased.after = Some(next);
        }
    }

    async fn erase_from(
        &self,
        letter: &mut Stored<DeadLetter>,
        personal: &PersonalData,
        erased: &mut ErasureProgress,
    ) -> Result<()> {
        let body = self.dead_letters.body(letter).await?;
        let correction = self.dead_letters.correction(letter).await?.unwrap_or_default();
        if !personal.are_in(&body) && !personal.are_in(&correction) {
            return Ok(());
        }
        let mut chunks = Chunks::new(dead_letter_key(letter.id));
        let body = personal.removed_from_text(&body);
        letter.body = chunks.add_text(&body);
        letter.preview = shorten(&body, PREVIEW);
        if let Some(stored) = &mut letter.correction {
            stored.body = chunks.add_text(&personal.removed_from_text(&correction));
        }
        erased.add(self.store.replace_text_if_unchanged(letter, chunks).await?);
        Ok(())
    }
}
