//! An event's payload and plan, which may be in chunks beside its ledger.

use tocsin_domain::{
    blob::Blob,
    event::{Event, EventMeta},
    json::Json,
    plan::Task,
    record::Record,
};

use crate::{Chunks, RecordStore, Result, StoreError, Stored, blobs::Blobs, ledger_key};

impl RecordStore {
    /// Before the ledger that names them is saved.
    pub async fn put_chunks(&self, chunks: Chunks) -> Result<()> {
        Blobs(&self.0).put(chunks).await
    }

    pub async fn json(&self, event: &EventMeta, blob: &Blob) -> Result<Json> {
        Blobs(&self.0).read(&ledger_key(event), blob, Json::parse).await
    }

    pub async fn plan(&self, event: &EventMeta, blob: &Blob) -> Result<Vec<Task>> {
        Blobs(&self.0).read(&ledger_key(event), blob, |json| serde_json::from_str(json)).await
    }

    /// The event that `record` belongs to, as it came.
    pub async fn event_of(&self, record: &Record) -> Result<Event> {
        let fetched;
        let owner = if record.ledger.is_some() {
            record
        } else {
            fetched = self.0.require::<Record>(&ledger_key(&record.event)).await?;
            &fetched
        };
        let meta = &owner.event;
        let ledger = owner.ledger.as_ref().ok_or_else(|| StoreError::Missing(ledger_key(meta)))?;
        let attributes = match &ledger.attributes {
            Some(blob) => self.json(meta, blob).await?,
            None => Json::Null,
        };
        Ok(Event {
            meta: meta.clone(),
            attributes: attributes.fields().cloned().unwrap_or_default(),
            data: self.json(meta, &ledger.data).await?,
        })
    }

    /// Saves a ledger whose blobs were replaced by `chunks`, and deletes the old ones.
    pub async fn replace_payload_if_unchanged(
        &self,
        record: &mut Stored<Record>,
        chunks: Chunks,
    ) -> Result<bool> {
        let blobs = record.ledger.iter().flat_map(|it| [Some(&it.data), it.attributes.as_ref()]);
        let kept: Vec<_> = blobs.flatten().cloned().collect();
        Blobs(&self.0).replace(record, chunks, &kept).await
    }

    pub async fn delete_chunks(&self, event: &EventMeta) -> Result<()> {
        Blobs(&self.0).delete(&ledger_key(event), &[]).await
    }

    pub async fn delete_with_chunks_if_unchanged(&self, ledger: &Stored<Record>) -> Result<bool> {
        Blobs(&self.0).delete_with_owner(ledger).await
    }
}
