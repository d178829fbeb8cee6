//! Stored recipients, and what any recipient has chosen.

use futures_util::{StreamExt, TryStreamExt, stream};
use tocsin_domain::{
    page::{Page, PageRequest},
    preferences::Preferences,
    recipient::{Patch, Recipient},
    scope::TenantScope,
};
use tocsin_store::{PreferenceStore, RecipientStore, Result, StoredRecipient};

use crate::Resources;

pub struct Recipients {
    store: RecipientStore,
    preferences: PreferenceStore,
}

impl Recipients {
    pub fn new(resources: &Resources) -> Self {
        Recipients {
            store: resources.store.recipients.clone(),
            preferences: resources.store.preferences.clone(),
        }
    }

    pub async fn get(&self, tenant: &str, id: &str) -> Result<Option<StoredRecipient>> {
        self.store.get(tenant, id).await
    }

    /// Newest first.
    pub async fn list(
        &self,
        scope: &TenantScope,
        request: PageRequest<'_>,
    ) -> Result<Page<StoredRecipient>> {
        self.store.list(scope, request).await
    }

    /// Creates or replaces the recipient with this one's id.
    pub async fn put(&self, tenant: &str, recipient: &Recipient) -> Result<StoredRecipient> {
        let cleared = Recipient::FIELDS.map(|field| (field.to_owned(), serde_json::Value::Null));
        let whole = cleared.into_iter().chain(recipient.as_patch()).collect();
        self.store.patch(tenant, &whole, None).await
    }

    /// Sets only the fields that the patch has, which include the id.
    pub async fn patch(&self, tenant: &str, patch: &Patch) -> Result<StoredRecipient> {
        self.store.patch(tenant, patch, None).await
    }

    /// Sets only the fields that each patch has.
    pub async fn import(&self, tenant: &str, patches: &[Patch]) -> Result<()> {
        let each: Vec<_> = patches.iter().map(|it| self.store.patch(tenant, it, None)).collect();
        stream::iter(each).buffer_unordered(25).try_collect::<Vec<_>>().await.map(drop)
    }

    pub async fn delete(&self, tenant: &str, id: &str) -> Result<()> {
        self.store.delete(tenant, id).await
    }

    pub async fn preferences(&self, tenant: &str, id: &str) -> Result<Preferences> {
        Ok(self.preferences.get(tenant, id).await?.unwrap_or_default())
    }

    pub async fn change_preferences(
        &self,
        tenant: &str,
        id: &str,
        change: impl Fn(&mut Preferences),
    ) -> Result<()> {
        self.preferences.change(tenant, id, change).await
    }
}
