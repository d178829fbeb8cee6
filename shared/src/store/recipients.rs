//! Stored recipients. Adding or removing one is counted in the same transaction.

use serde::{Deserialize, Serialize};

use super::{Facts, Item, Key, List, Listing, Place, Result, StoreError, Stored, Table, Write};
use crate::{
    clock::Time,
    id::Digest,
    recipient::{Patch, Recipient},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredRecipient {
    pub tenant: String,
    pub id: String,
    pub created: Time,
    pub updated: Time,
    pub recipient: Recipient,
}

fn key(tenant: &str, id: &str) -> Key {
    Key::new(format!("recipient#{}", Digest::of(&[tenant, id]).hex(16)), "recipient")
}

impl Item for StoredRecipient {
    fn key(&self) -> Key {
        key(&self.tenant, &self.id)
    }

    fn listings(&self) -> Vec<Listing> {
        List::Recipients.listings(&Place::new(self.created, Some(&self.tenant), &self.key()))
    }
}

impl Table {
    pub async fn recipient(
        &self,
        tenant: &str,
        id: &str,
    ) -> Result<Option<Stored<StoredRecipient>>> {
        self.get(&key(tenant, id)).await
    }

    /// Creates the recipient with the patch's id, or sets the fields that the patch has. With `as_of`,
    /// it leaves alone one that has been changed since then.
    pub async fn patch_recipient(
        &self,
        tenant: &str,
        patch: &Patch,
        as_of: Option<Time>,
    ) -> Result<StoredRecipient> {
        let id = patch.get("id").and_then(|id| id.as_str()).unwrap_or_default();
        for _ in 0..10 {
            let (created, recipient) = (self.now(), Recipient::default());
            let blank = StoredRecipient {
                tenant: tenant.to_owned(),
                id: id.to_owned(),
                created,
                updated: Time::default(),
                recipient,
            };
            let mut stored = self.get_or(blank).await?;
            let patched = stored
                .recipient
                .patched(patch)
                .map_err(|_| StoreError::Unreadable(stored.key(), 0))?;
            if as_of.is_some_and(|as_of| {
                as_of < stored.updated || (as_of == stored.updated && patched == stored.recipient)
            }) {
                return Ok(stored.into_value());
            }
            (stored.recipient, stored.updated) = (patched, as_of.unwrap_or(created));
            let counted =
                if stored.is_new() { self.count_recipient(tenant, 1) } else { Vec::new() };
            if self.save_with(&mut stored, counted).await?.won() {
                return Ok(stored.into_value());
            }
        }
        Err(StoreError::Busy("store a recipient"))
    }

    pub async fn delete_recipient(&self, tenant: &str, id: &str) -> Result<()> {
        for _ in 0..10 {
            let Some(stored) = self.recipient(tenant, id).await? else { return Ok(()) };
            let writes =
                [self.deleting(&stored)].into_iter().chain(self.count_recipient(tenant, -1));
            if self.commit(writes).await? {
                return Ok(());
            }
        }
        Err(StoreError::Busy("delete a recipient"))
    }

    fn count_recipient(&self, tenant: &str, change: i8) -> Vec<Write> {
        let mut facts = Facts::default();
        facts.add_recipient(self.now(), tenant, change);
        facts.into_slips().into_iter().map(|slip| self.saving(&Stored::new(slip))).collect()
    }
}
