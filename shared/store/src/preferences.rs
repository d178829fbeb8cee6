//! What recipients have chosen.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    address::Address,
    id::{Hash, ItemKey},
    preferences::Preferences,
};

use crate::{
    Result, Stored,
    table::{Item, Table},
};

/// Kept apart from the recipient, since an inline one can opt out too.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredPreferences {
    /// A hash of the tenant and the recipient.
    of: String,
    preferences: Preferences,
}

impl Item for StoredPreferences {
    fn key(&self) -> ItemKey {
        ItemKey::new(format!("choices#{}", self.of), "choices")
    }
}

#[derive(Clone)]
pub struct PreferenceStore(pub(crate) Table);

impl PreferenceStore {
    /// `None` if they have never chosen.
    pub async fn get(&self, tenant: &str, recipient: &str) -> Result<Option<Preferences>> {
        let stored = self.stored(tenant, recipient).await?;
        Ok((!stored.is_new()).then(|| stored.into_value().preferences))
    }

    pub async fn change(
        &self,
        tenant: &str,
        recipient: &str,
        change: impl Fn(&mut Preferences),
    ) -> Result<()> {
        let mut stored = self.stored(tenant, recipient).await?;
        self.0.change(&mut stored, |stored| change(&mut stored.preferences)).await
    }

    /// A recipient who goes by an address is found by any spelling of it.
    async fn stored(&self, tenant: &str, recipient: &str) -> Result<Stored<StoredPreferences>> {
        let address = Address::any(recipient).map(|address| address.identity());
        let of = Hash::of(&[tenant, address.as_deref().unwrap_or(recipient)]).hex(16);
        self.0.get_or(StoredPreferences { of, preferences: Preferences::default() }).await
    }
}
