//! Large values, as immutable chunks. A write bills the whole item, and an item holds 400 KB.

use aws_sdk_dynamodb::types::AttributeValue::S;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde_json::value::RawValue;

use super::{FORMAT, Feed, Key, Kind, Result, StoreError, Table, Upload, failed_to, row::number};
use crate::{clock::DAY, event::Blob, id::Digest};

/// Up to this many bytes, rewriting a value with its record costs less than chunks do.
const MAX_INLINE: usize = 8 * 1024;
const CHUNK: usize = 350 * 1024;

/// Chunks that must be written before the item that owns them.
pub struct Chunks {
    owner: Key,
    /// Each blob's digest and pieces.
    pending: Vec<(String, Vec<String>)>,
}

impl Chunks {
    pub fn new(owner: Key) -> Self {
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
        let digest = Digest::of(&[&json]).hex(8);
        let (mut rest, mut pieces) = (json.as_str(), Vec::new());
        while !rest.is_empty() {
            let (chunk, after) = rest.split_at(rest.floor_char_boundary(CHUNK));
            pieces.push(chunk.to_owned());
            rest = after;
        }
        let count = pieces.len();
        self.pending.push((digest.clone(), pieces));
        Blob::Chunked { digest, count }
    }
}

pub(super) fn chunk_key(owner: &Key, digest: &str, index: usize) -> Key {
    Kind::Chunk.beside(owner, format!("{digest}#{index}"))
}

impl Table {
    pub async fn put_chunks(&self, Chunks { owner, pending }: Chunks) -> Result<()> {
        let mut chunks = Vec::new();
        for (digest, pieces) in pending {
            let (count, review) = (pieces.len(), self.now() + DAY);
            let keyed = |(index, piece)| (chunk_key(&owner, &digest, index), piece);
            chunks.extend(pieces.into_iter().enumerate().map(keyed));
            self.put(&Upload { owner: owner.clone(), digest, count, review }).await?;
        }
        let put = |(key, text): (Key, String)| {
            let request = (self.client.put_item().table_name(&self.name))
                .set_item(Some(key.attributes()))
                .item("v", number(FORMAT))
                .item("j", S(text));
            async { request.send().boxed().await.map(drop).map_err(failed_to("write a chunk")) }
        };
        stream::iter(chunks).map(put).buffer_unordered(4).try_collect().await
    }

    /// Reads a blob of the item at `owner`, and hands its JSON to `parse`.
    pub async fn blob<T>(
        &self,
        owner: &Key,
        blob: &Blob,
        parse: impl FnOnce(&str) -> serde_json::Result<T>,
    ) -> Result<T> {
        let parsed = match blob {
            Blob::Inline(json) => parse(json.get()),
            Blob::Chunked { digest, count } => {
                let read = |index| async move {
                    let key = chunk_key(owner, digest, index);
                    self.row(&key).await?.map(|row| row.json).ok_or(StoreError::Missing(key))
                };
                parse(&stream::iter(0..*count).map(read).buffered(4).try_collect::<String>().await?)
            }
        };
        parsed.map_err(|error| StoreError::Unreadable(owner.clone(), error.column()))
    }

    /// All that the item at `owner` has, but for those of `kept`.
    pub async fn delete_chunks(&self, owner: &Key, kept: &[Blob]) -> Result<()> {
        let is_kept = |key: &Key| {
            kept.iter()
                .any(|blob| matches!(blob, Blob::Chunked { digest, .. } if key.sk.contains(digest)))
        };
        for row in self.all(Feed::under(Kind::Chunk.beside(owner, ""))).await? {
            if !is_kept(&row.key) {
                self.delete(&row.key).await?;
            }
        }
        Ok(())
    }
}
