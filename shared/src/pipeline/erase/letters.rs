//! Erases a person from dead letters. No index leads from an address to a letter, so all of a
//! tenant's are read, over as many requests as that takes.

use super::{Erased, Pipeline};
use crate::{
    clock::Time,
    dead_letter::{DeadLetter, PREVIEW},
    recipient::Traces,
    store::{Chunks, Cursor, Hit, Item, List, Result, Row, Stored, Walk},
    text::shorten,
};

impl Pipeline {
    /// Starts at `erased.after`, and moves it past each letter that is dealt with. A letter that is
    /// closed meanwhile moves to a later place, so it is still met.
    pub(super) async fn erase_from_dead_letters(
        &self,
        tenant: &str,
        traces: &Traces,
        until: Time,
        erased: &mut Erased,
    ) -> Result<()> {
        let lists = [List::DeadLetters, List::ClosedLetters].map(|list| list.feed(Some(tenant)));
        let walk = Walk::forwards(lists);
        let placed = |hit: &Hit, row: &Row| Ok([(Cursor::at(hit), row.decode::<DeadLetter>()?)]);
        loop {
            let page = self.table.page(walk.clone(), erased.after.as_ref(), 100, placed).await?;
            for (place, mut letter) in page.items {
                if letter.tenant() == Some(tenant) {
                    self.erase_from_letter(&mut letter, traces, erased).await?;
                }
                if erased.done {
                    erased.after = Some(place.skipping(1));
                    erased.done = self.now() < until;
                }
                if !erased.done {
                    return Ok(());
                }
            }
            let Some(next) = page.next else { return Ok(()) };
            erased.after = Some(next);
        }
    }

    async fn erase_from_letter(
        &self,
        letter: &mut Stored<DeadLetter>,
        traces: &Traces,
        erased: &mut Erased,
    ) -> Result<()> {
        let body = self.body_of(letter).await?;
        let correction = match letter.correction {
            Some(_) => self.body_to_replay(letter).await?,
            None => String::new(),
        };
        if !traces.are_in(&body) && !traces.are_in(&correction) {
            return Ok(());
        }
        let mut chunks = Chunks::new(letter.key());
        let body = traces.removed_from_text(&body);
        (letter.body, letter.preview) = (chunks.add_text(&body), shorten(&body, PREVIEW));
        if let Some(stored) = &mut letter.correction {
            stored.body = chunks.add_text(&traces.removed_from_text(&correction));
        }
        let kept: Vec<_> = letter.blobs().cloned().collect();
        erased.add(self.replace_blobs(letter, chunks, &kept).await?);
        Ok(())
    }
}
