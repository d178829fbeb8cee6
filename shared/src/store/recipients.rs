//! Stored recipients. Adding or removing one is counted in the same transaction.

use serde::{Deserialize, Serialize};

use super::{Facts, Item, Key, List, Listing, Place, Result, StoreError, Stored, Table, Write};
use crate::{clock::Time, id::Digest, recipient::Recipient};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredRecipient {
    pub tenant: String,
    pub id: String,
    pub created: Time,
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

    pub async fn put_recipient(
        &self,
        tenant: &str,
        id: &str,
        recipient: Recipient,
    ) -> Result<StoredRecipient> {
        let recipient = Recipient { id: Some(id.to_owned()), ..recipient };
        for _ in 0..10 {
            let mut stored = self.recipient(tenant, id).await?.unwrap_or_else(|| {
                let (tenant, id) = (tenant.to_owned(), id.to_owned());
                let recipient = Recipient::default();
                Stored::new(StoredRecipient { tenant, id, created: self.now(), recipient })
            });
            stored.recipient = recipient.clone();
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
