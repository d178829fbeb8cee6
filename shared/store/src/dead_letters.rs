//! Dead letters.

use std::time::Duration;

use tocsin_domain::{
    blob::Blob,
    dead_letter::DeadLetter,
    filter::DeadLetterFilter,
    history::HistoryEntry,
    id::{DeadLetterId, ItemKey, Partition},
    page::{Cursor, Page, PageRequest},
    scope::TenantScope,
    time::Time,
};

use crate::{
    Chunks, ItemKind, Race, Result, Stored,
    blobs::Blobs,
    dead_letter_key,
    layout::{IndexKeys, List, Position, on_timeline},
    table::{Entries, IndexEntry, Item, Query, Table},
};

impl Item for DeadLetter {
    fn key(&self) -> ItemKey {
        dead_letter_key(self.id)
    }

    fn tenant(&self) -> Option<&str> {
        DeadLetter::tenant(self)
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        self.needed_until(retention).filter(|_| self.blobs().all(Blob::is_inline))
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        let position = |at| Position::new(at, self.tenant(), &self.key());
        let correlation = self.event.as_ref().and_then(|event| event.correlation.as_deref());
        let mut index_keys = on_timeline(List::Records, &position(self.at), correlation);
        match self.closed_at() {
            None => index_keys.extend(List::DeadLetters.index_keys(&position(self.at))),
            Some(closed) => {
                let position = position(self.expire_at.unwrap_or(closed));
                index_keys.extend(List::ClosedDeadLetters.index_keys(&position));
                if !self.blobs().all(Blob::is_inline) {
                    // Takes its place in the index across tenants.
                    index_keys.extend(List::Expiring.index_keys(&position));
                }
            }
        }
        index_keys
    }

    fn history(&self) -> Vec<HistoryEntry<'_>> {
        DeadLetter::history(self)
    }
}

#[derive(Clone)]
pub struct DeadLetterStore(pub(crate) Table);

impl DeadLetterStore {
    pub async fn find(
        &self,
        scope: &TenantScope,
        id: DeadLetterId,
    ) -> Result<Option<Stored<DeadLetter>>> {
        self.0.find(scope, &dead_letter_key(id)).await
    }

    /// The open ones.
    pub async fn list(
        &self,
        filter: &DeadLetterFilter,
        request: PageRequest<'_>,
    ) -> Result<Page<Stored<DeadLetter>>> {
        let mut query = Query::within(&filter.scope).between(filter.since, filter.until);
        if !filter.oldest_first {
            query = query.newest_first();
        }
        match &filter.ids {
            None => query = query.list(List::DeadLetters),
            Some(ids) => {
                for (key, row) in
                    self.0.rows(ids.iter().copied().map(dead_letter_key).collect()).await?
                {
                    let position = Position::new(row.decode::<DeadLetter>()?.at, None, &key).text;
                    query = query.entries([IndexEntry { position, key, row: Some(row.into()) }]);
                }
            }
        }
        let matching =
            |_: &_, letter: Stored<DeadLetter>| filter.matches(&letter).then_some(letter);
        self.0.page(query, request, matching).await
    }

    /// Open or closed, of events with this id.
    pub async fn of_event(
        &self,
        scope: &TenantScope,
        event_id: &str,
        most: usize,
    ) -> Result<Vec<DeadLetter>> {
        let query = Query::within(scope)
            .partitions(ItemKind::DeadLetter.partitions(Partition::of(event_id)));
        let named = |_: &_, letter: Stored<DeadLetter>| {
            Some(letter.into_value())
                .filter(|it| it.event.as_ref().is_some_and(|event| event.id == event_id))
        };
        Ok(self.0.page(query, PageRequest::first(most), named).await?.items)
    }

    /// Every one of a tenant's, open or closed, each with the cursor that leads to it. One that is
    /// closed meanwhile moves to a later place, so it is still met.
    pub async fn all_of(
        &self,
        tenant: &str,
        request: PageRequest<'_>,
    ) -> Result<Page<(Cursor, Stored<DeadLetter>)>> {
        let query = Query::within(&TenantScope::one(tenant))
            .lists([List::DeadLetters, List::ClosedDeadLetters]);
        self.0.page(query.strict(), request, |entry, letter| [(entry.cursor(), letter)]).await
    }

    /// How many are open in all tenants, counted up to `most`.
    pub async fn count_open(&self, most: usize) -> Result<usize> {
        let query = Query::within(&TenantScope::All).list(List::DeadLetters);
        Ok(Entries::read(&self.0, &query, None, most).take(most).await?.len())
    }

    /// False if it was there already.
    pub async fn add_if_absent(&self, letter: DeadLetter, chunks: Chunks) -> Result<bool> {
        Blobs(&self.0).put(chunks).await?;
        Ok(self.0.save(&mut Stored::new(letter)).await?.won())
    }

    pub async fn save_if_unchanged(
        &self,
        letter: &mut Stored<DeadLetter>,
    ) -> Result<Race<DeadLetter>> {
        self.0.save(letter).await
    }

    /// Applies `change` to the current one until the write wins. `change` says whether to write.
    pub async fn update(
        &self,
        letter: &mut Stored<DeadLetter>,
        change: impl FnMut(&mut DeadLetter) -> bool,
    ) -> Result<()> {
        self.0.update(letter, change).await
    }

    /// The same, for a change that names `chunks`. Those that it no longer names are deleted.
    pub async fn update_text(
        &self,
        letter: &mut Stored<DeadLetter>,
        chunks: Chunks,
        change: impl FnMut(&mut DeadLetter) -> bool,
    ) -> Result<()> {
        Blobs(&self.0).put(chunks).await?;
        self.update(letter, change).await?;
        Blobs(&self.0).delete(&letter.key(), &kept_by(letter)).await
    }

    /// Saves one whose blobs were replaced by `chunks`, and deletes the old ones.
    pub async fn replace_text_if_unchanged(
        &self,
        letter: &mut Stored<DeadLetter>,
        chunks: Chunks,
    ) -> Result<bool> {
        let kept = kept_by(letter);
        Blobs(&self.0).replace(letter, chunks, &kept).await
    }

    /// Its body or its correction.
    pub async fn text(&self, letter: &DeadLetter, blob: &Blob) -> Result<String> {
        Blobs(&self.0).read(&letter.key(), blob, |json| serde_json::from_str(json)).await
    }

    pub async fn delete_with_chunks_if_unchanged(
        &self,
        letter: &Stored<DeadLetter>,
    ) -> Result<bool> {
        Blobs(&self.0).delete_with_owner(letter).await
    }
}

fn kept_by(letter: &DeadLetter) -> Vec<Blob> {
    letter.blobs().cloned().collect()
}
