//! Large values, as immutable chunks. A write bills the whole item, and an item holds 400 KB.

use aws_sdk_dynamodb::types::AttributeValue::S;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tocsin_domain::{
    blob::Blob,
    id::{Hash, ItemKey},
    time::{DAY, Time},
};

use crate::{
    ItemKind, Result, StoreError, Stored,
    error::failed_to,
    layout::{IndexKeys, List, Partitions, Position},
    table::{FIRST_FORMAT, Item, Table, key_attributes, number},
};

/// Up to this many bytes, rewriting a value with its record costs less than chunks do.
const MAX_INLINE: usize = 8 * 1024;
const CHUNK: usize = 350 * 1024;

/// Chunks that must be written before the item that owns them.
pub struct Chunks {
    owner: ItemKey,
    /// Each blob's hash and pieces.
    pending: Vec<(String, Vec<String>)>,
}

impl Chunks {
    pub fn new(owner: ItemKey) -> Self {
        Chunks { owner, pending: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn add_text(&mut self, text: &str) -> Blob {
        self.add(serde_json::to_string(text).expect("a string"))
    }

    pub fn add(&mut self, json: String) -> Blob {
        if json.len() <= MAX_INLINE {
            return Blob::Inline(RawValue::from_string(json).expect("the caller wrote this JSON"));
        }
        let hash = Hash::of(&[&json]).hex(8);
        let (mut rest, mut pieces) = (json.as_str(), Vec::new());
        while !rest.is_empty() {
            let (chunk, after) = rest.split_at(rest.floor_char_boundary(CHUNK));
            pieces.push(chunk.to_owned());
            rest = after;
        }
        let count = pieces.len();
        self.pending.push((hash.clone(), pieces));
        Blob::Chunked { hash, count }
    }
}

fn chunk_key(owner: &ItemKey, hash: &str, index: usize) -> ItemKey {
    ItemKind::Chunk.beside(owner, format!("{hash}#{index}"))
}

/// A note that a blob's chunks are being written. Their owner is written after them, and a crash in
/// between would leave a payload that neither retention nor erasure could reach. Whoever writes that
/// blob again renews the note first.
#[derive(Serialize, Deserialize)]
pub struct Upload {
    owner: ItemKey,
    #[serde(rename = "digest")]
    hash: String,
    count: usize,
    /// Long after any function that could still write the owner has ended.
    #[serde(rename = "review")]
    expire_at: Time,
}

impl Item for Upload {
    fn key(&self) -> ItemKey {
        ItemKind::Upload.beside(&self.owner, &self.hash)
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        List::Expiring.index_keys(&Position::new(self.expire_at, None, &self.key()))
    }
}

/// Keeps the chunks of records and dead letters.
pub(crate) struct Blobs<'a>(pub &'a Table);

impl Blobs<'_> {
    pub async fn put(&self, Chunks { owner, pending }: Chunks) -> Result<()> {
        let mut chunks = Vec::new();
        for (hash, pieces) in pending {
            let (count, expire_at) = (pieces.len(), self.0.now() + DAY);
            let keyed = |(index, piece)| (chunk_key(&owner, &hash, index), piece);
            chunks.extend(pieces.into_iter().enumerate().map(keyed));
            self.0.put(&Upload { owner: owner.clone(), hash, count, expire_at }).await?;
        }
        let put = |(key, text): (ItemKey, String)| {
            let request = (self.0.client.put_item().table_name(&self.0.name))
                .set_item(Some(key_attributes(&key)))
                .item("v", number(FIRST_FORMAT))
                .item("j", S(text));
            async { request.send().boxed().await.map(drop).map_err(failed_to("write a chunk")) }
        };
        stream::iter(chunks).map(put).buffer_unordered(4).try_collect().await
    }

    /// Reads a blob of the item at `owner`, and hands its JSON to `parse`.
    pub async fn read<T>(
        &self,
        owner: &ItemKey,
        blob: &Blob,
        parse: impl FnOnce(&str) -> serde_json::Result<T>,
    ) -> Result<T> {
        let parsed = match blob {
            Blob::Inline(json) => parse(json.get()),
            Blob::Chunked { hash, count } => {
                let read = |index| async move {
                    let key = chunk_key(owner, hash, index);
                    self.0.row(&key).await?.map(|row| row.json).ok_or(StoreError::Missing(key))
                };
                parse(&stream::iter(0..*count).map(read).buffered(4).try_collect::<String>().await?)
            }
        };
        parsed.map_err(|error| StoreError::Unreadable(owner.clone(), error.column()))
    }

    /// All that the item at `owner` has, but for those of `kept`.
    pub async fn delete(&self, owner: &ItemKey, kept: &[Blob]) -> Result<()> {
        let is_kept = |key: &ItemKey| {
            kept.iter()
                .any(|blob| matches!(blob, Blob::Chunked { hash, .. } if key.sk.contains(hash)))
        };
        for row in self.0.all(Partitions::under(ItemKind::Chunk.beside(owner, ""))).await? {
            if !is_kept(&row.key) {
                self.0.delete(&row.key).await?;
            }
        }
        Ok(())
    }

    /// Deletes the note, and its chunks too unless their owner names them.
    pub async fn expire_upload(&self, mut upload: Stored<Upload>) -> Result<()> {
        if self.0.now() < upload.expire_at {
            return Ok(());
        }
        let owner = self.0.row(&upload.owner).await?;
        let is_owned = owner.is_some_and(|owner| owner.json.contains(&upload.hash));
        if !is_owned {
            for index in 0..upload.count {
                // Only while the note is not renewed: the event may be coming again just now.
                let chunk = self.0.dropping(&chunk_key(&upload.owner, &upload.hash, index));
                if !self.0.save_with(&mut upload, vec![chunk]).await?.won() {
                    return Ok(());
                }
            }
        }
        self.0.commit([self.0.deleting(&upload)]).await.map(drop)
    }

    /// Saves `owner` with new blobs, and deletes the chunks that it no longer names. False if someone
    /// else has written it.
    pub async fn replace<T: Item>(
        &self,
        owner: &mut Stored<T>,
        chunks: Chunks,
        kept: &[Blob],
    ) -> Result<bool> {
        self.put(chunks).await?;
        let is_saved = self.0.save(owner).await?.won();
        if is_saved {
            self.delete(&owner.key(), kept).await?;
        }
        Ok(is_saved)
    }

    /// Chunks first: if this is cut short, their owner is still there to be found again.
    pub async fn delete_with_owner<T: Item>(&self, owner: &Stored<T>) -> Result<bool> {
        self.delete(&owner.key(), &[]).await?;
        self.0.commit([self.0.deleting(owner)]).await
    }
}
