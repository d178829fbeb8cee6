//! Tenants, preferences, suppressions and groups in the table.

use serde::{Deserialize, Serialize};

use super::{Feed, Item, Key, List, Listing, Place, Result, Stored, Table, layout::SHARDS};
use crate::{
    clock::Time,
    id::Digest,
    preferences::{Preferences, Suppression},
    tenant::Tenant,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredTenant {
    pub id: String,
    pub settings: Tenant,
}

impl Item for StoredTenant {
    fn key(&self) -> Key {
        Key::new(format!("tenant#{}", Digest::of(&[&self.id]).hex(16)), "tenant")
    }
}

/// Kept apart from the recipient, since an inline one can opt out too.
#[derive(Serialize, Deserialize)]
pub struct Choices {
    /// A hash of the tenant and the recipient.
    of: String,
    pub preferences: Preferences,
}

impl Item for Choices {
    fn key(&self) -> Key {
        Key::new(format!("choices#{}", self.of), "choices")
    }
}

impl Suppression {
    pub fn key_of(tenant: Option<&str>, id: &str) -> Key {
        Key::new(
            format!("suppressed#{}", Digest::of(&[id]).hex(16)),
            format!("for#{}", Digest::of(&[tenant.unwrap_or_default()]).hex(8)),
        )
    }
}

impl Item for Suppression {
    fn key(&self) -> Key {
        Suppression::key_of(self.tenant.as_deref(), &self.id)
    }

    fn listings(&self) -> Vec<Listing> {
        List::Suppressions.listings(&Place::new(self.at, self.tenant.as_deref(), &self.key()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Membership {
    pub tenant: String,
    pub group: String,
    pub recipient: String,
}

fn group_name(tenant: &str, group: &str) -> String {
    format!("group#{}", Digest::of(&[tenant, group]).hex(16))
}

impl Membership {
    /// In an order that stays the same as members come and go.
    pub fn feed(tenant: &str, group: &str) -> Feed {
        Feed::shards(&group_name(tenant, group), SHARDS)
    }
}

impl Item for Membership {
    fn key(&self) -> Key {
        let member = Digest::of(&[&self.recipient]);
        Key::new(
            format!("{}#{}", group_name(&self.tenant, &self.group), member.0[31] % SHARDS),
            member.hex(16),
        )
    }

    fn listings(&self) -> Vec<Listing> {
        List::About(&self.recipient).listings(&Place::new(
            Time::default(),
            Some(&self.tenant),
            &self.key(),
        ))
    }
}

impl Table {
    /// With the defaults, if none is stored.
    pub async fn tenant(&self, id: &str) -> Result<Stored<StoredTenant>> {
        self.get_or(StoredTenant { id: id.to_owned(), settings: Tenant::default() }).await
    }

    pub async fn choices(&self, tenant: &str, recipient: &str) -> Result<Stored<Choices>> {
        let address = crate::recipient::Address::any(recipient).map(|address| address.identity());
        let recipient = address.as_deref().unwrap_or(recipient);
        self.get_or(Choices {
            of: Digest::of(&[tenant, recipient]).hex(16),
            preferences: Preferences::default(),
        })
        .await
    }

    /// The tenant's own entry for an address, or else the one for all tenants.
    pub async fn suppression(&self, tenant: &str, id: &str) -> Result<Option<Stored<Suppression>>> {
        let keys = [Some(tenant), None].map(|tenant| Suppression::key_of(tenant, id));
        let rows = self.rows(keys.clone()).await?;
        keys.iter().find_map(|key| rows.get(key)).map(|row| row.decode()).transpose()
    }
}
