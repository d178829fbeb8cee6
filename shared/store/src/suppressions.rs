//! The suppression list.

use tocsin_domain::{
    id::{Hash, ItemKey},
    page::{Page, PageRequest},
    preferences::Suppression,
    scope::TenantScope,
};

use crate::{
    Result, Stored, StoredRecipient,
    layout::{IndexKeys, List, Position},
    recipients::recipient_key,
    table::{Item, Query, Row, Table},
};

fn suppression_key(tenant: Option<&str>, id: &str) -> ItemKey {
    ItemKey::new(
        format!("suppressed#{}", Hash::of(&[id]).hex(16)),
        format!("for#{}", Hash::of(&[tenant.unwrap_or_default()]).hex(8)),
    )
}

impl Item for Suppression {
    fn key(&self) -> ItemKey {
        suppression_key(self.tenant.as_deref(), &self.id)
    }

    fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        List::Suppressions.index_keys(&Position::new(self.at, self.tenant.as_deref(), &self.key()))
    }
}

#[derive(Clone)]
pub struct SuppressionStore(pub(crate) Table);

impl SuppressionStore {
    /// The tenant's own entry for an address, or else the one for all tenants.
    pub async fn affecting(&self, tenant: &str, id: &str) -> Result<Option<Stored<Suppression>>> {
        Ok(self.read(tenant, id, None).await?.0)
    }

    /// The same, and a stored recipient, for the price of one call.
    pub async fn affecting_with_recipient(
        &self,
        tenant: &str,
        id: &str,
        recipient: &str,
    ) -> Result<(Option<Stored<Suppression>>, Option<StoredRecipient>)> {
        let (entry, row) = self.read(tenant, id, Some(recipient_key(tenant, recipient))).await?;
        Ok((entry, row.map(|row| row.decode().map(Stored::into_value)).transpose()?))
    }

    async fn read(
        &self,
        tenant: &str,
        id: &str,
        other: Option<ItemKey>,
    ) -> Result<(Option<Stored<Suppression>>, Option<Row>)> {
        let keys = [Some(tenant), None].map(|tenant| suppression_key(tenant, id));
        let mut rows = self.0.rows(keys.iter().chain(&other).cloned().collect()).await?;
        let entry =
            keys.iter().find_map(|key| rows.get(key)).map(|row| row.decode()).transpose()?;
        Ok((entry, other.and_then(|key| rows.remove(&key))))
    }

    /// Newest first.
    pub async fn list(
        &self,
        scope: &TenantScope,
        request: PageRequest<'_>,
    ) -> Result<Page<Suppression>> {
        self.0.list(Query::within(scope).list(List::Suppressions).newest_first(), request).await
    }

    pub async fn add(&self, suppression: &Suppression) -> Result<()> {
        self.0.put(suppression).await
    }

    pub async fn lift(&self, suppression: &Suppression) -> Result<()> {
        self.0.delete(&suppression.key()).await
    }

    /// It still holds, under the address's hash.
    pub async fn erase_address(&self, suppression: &mut Stored<Suppression>) -> Result<()> {
        let blank = |suppression: &mut Suppression| {
            suppression.detail.clear();
            suppression.address.take().is_some()
        };
        self.0.update(suppression, blank).await
    }
}
