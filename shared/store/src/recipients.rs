//! Stored recipients. Adding or removing one is counted in the same transaction.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    counts::CountDeltas,
    id::{Hash, ItemKey},
    page::{Page, PageRequest},
    recipient::{Patch, Recipient},
    scope::TenantScope,
    time::Time,
};

use crate::{
    Result, StoreError, Stored, Write,
    counters::batch::batches_of,
    layout::{IndexKeys, List, Position},
    table::{Item, Query, Table, format},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredRecipient {
    pub tenant: String,
    pub id: String,
    pub created: Time,
    pub updated: Time,
    pub recipient: Recipient,
}

pub(crate) fn recipient_key(tenant: &str, id: &str) -> ItemKey {
    ItemKey::new(format!("recipient#{}", Hash::of(&[tenant, id]).hex(16)), "recipient")
}

impl Item for StoredRecipient {
    fn key(&self) -> ItemKey {
        recipient_key(&self.tenant, &self.id)
    }

    fn format(&self) -> u32 {
        format::of_recipient(&self.recipient)
    }

    fn tenant(&self) -> Option<&str> {
        Some(&self.tenant)
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        List::Recipients.index_keys(&Position::new(self.created, Some(&self.tenant), &self.key()))
    }
}

#[derive(Clone)]
pub struct RecipientStore(pub(crate) Table);

impl RecipientStore {
    pub async fn get(&self, tenant: &str, id: &str) -> Result<Option<StoredRecipient>> {
        Ok(self.0.get(&recipient_key(tenant, id)).await?.map(Stored::into_value))
    }

    /// Newest first.
    pub async fn list(
        &self,
        scope: &TenantScope,
        request: PageRequest<'_>,
    ) -> Result<Page<StoredRecipient>> {
        self.0.list(Query::within(scope).list(List::Recipients).newest_first(), request).await
    }

    /// Creates the recipient with the patch's id, or sets the fields that the patch has. With `as_of`,
    /// it leaves alone one that has been changed since then.
    pub async fn patch(
        &self,
        tenant: &str,
        patch: &Patch,
        as_of: Option<Time>,
    ) -> Result<StoredRecipient> {
        let id = patch.get("id").and_then(|id| id.as_str()).unwrap_or_default();
        for _ in 0..10 {
            let (created, recipient) = (self.0.now(), Recipient::default());
            let blank = StoredRecipient {
                tenant: tenant.to_owned(),
                id: id.to_owned(),
                created,
                updated: Time::default(),
                recipient,
            };
            let mut stored = self.0.get_or(blank).await?;
            let patched = stored
                .recipient
                .patched(patch)
                .map_err(|_| StoreError::Unreadable(stored.key(), 0))?;
            if as_of.is_some_and(|as_of| {
                as_of < stored.updated || (as_of == stored.updated && patched == stored.recipient)
            }) {
                return Ok(stored.into_value());
            }
            stored.recipient = patched;
            stored.updated = as_of.unwrap_or(created);
            let counted = if stored.is_new() { self.counting(tenant, 1) } else { Vec::new() };
            if self.0.save_with(&mut stored, counted).await?.won() {
                return Ok(stored.into_value());
            }
        }
        Err(StoreError::Busy("store a recipient"))
    }

    pub async fn delete(&self, tenant: &str, id: &str) -> Result<()> {
        for _ in 0..10 {
            let Some(stored) = self.0.get::<StoredRecipient>(&recipient_key(tenant, id)).await?
            else {
                return Ok(());
            };
            let writes = [self.0.deleting(&stored)].into_iter().chain(self.counting(tenant, -1));
            if self.0.commit(writes).await? {
                return Ok(());
            }
        }
        Err(StoreError::Busy("delete a recipient"))
    }

    fn counting(&self, tenant: &str, change: i8) -> Vec<Write> {
        let mut deltas = CountDeltas::default();
        deltas.add_recipient(self.0.now(), tenant, change);
        batches_of(deltas).into_iter().map(|batch| self.0.saving(&Stored::new(batch))).collect()
    }
}
