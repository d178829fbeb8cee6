//! A note that chunks are being written. Their owner is written after them, and a crash in between
//! would leave a payload that nothing leads to, and that neither retention nor erasure could reach.

use serde::{Deserialize, Serialize};

use super::{Item, Key, Kind, List, Listing, Place, Result, Stored, Table, blobs::chunk_key};
use crate::clock::Time;

/// Of one blob. Whoever writes that blob again renews it first.
#[derive(Serialize, Deserialize)]
pub struct Upload {
    pub(super) owner: Key,
    pub(super) digest: String,
    pub(super) count: usize,
    /// Long after any function that could still write the owner has ended.
    pub(super) review: Time,
}

impl Item for Upload {
    fn key(&self) -> Key {
        Kind::Upload.beside(&self.owner, &self.digest)
    }

    fn listings(&self) -> Vec<Listing> {
        List::Review.listings(&Place::new(self.review, None, &self.key()))
    }
}

impl Table {
    /// Deletes the note, and its chunks too unless their owner names them.
    pub async fn review_upload(&self, mut upload: Stored<Upload>) -> Result<()> {
        if self.now() < upload.review {
            return Ok(());
        }
        let owner = self.row(&upload.owner).await?;
        let is_owned = owner.is_some_and(|owner| owner.json.contains(&upload.digest));
        if !is_owned {
            for index in 0..upload.count {
                // Only while the note is not renewed: the event may be coming again just now.
                let chunk = self.dropping(&chunk_key(&upload.owner, &upload.digest, index));
                if !self.save_with(&mut upload, vec![chunk]).await?.won() {
                    return Ok(());
                }
            }
        }
        self.commit([self.deleting(&upload)]).await.map(drop)
    }
}
