//! Groups of recipients. A group exists as long as it has members.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    id::{Hash, ItemKey},
    page::{Page, PageRequest},
    scope::TenantScope,
    time::Time,
};

use crate::{
    Result,
    layout::{IndexKeys, List, Partitions, Position, SHARDS},
    table::{Item, Query, Table},
};

#[derive(Serialize, Deserialize)]
pub struct Membership {
    pub tenant: String,
    pub group: String,
    pub recipient: String,
}

fn group_name(tenant: &str, group: &str) -> String {
    format!("group#{}", Hash::of(&[tenant, group]).hex(16))
}

impl Item for Membership {
    fn key(&self) -> ItemKey {
        let member = Hash::of(&[&self.recipient]);
        ItemKey::new(
            format!("{}#{}", group_name(&self.tenant, &self.group), member.0[31] % SHARDS),
            member.hex(16),
        )
    }

    fn tenant(&self) -> Option<&str> {
        Some(&self.tenant)
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        List::About(&self.recipient).index_keys(&Position::new(
            Time::default(),
            Some(&self.tenant),
            &self.key(),
        ))
    }
}

#[derive(Clone)]
pub struct GroupStore(pub(crate) Table);

impl GroupStore {
    /// Their ids, in an order that stays the same as members come and go. None is left out.
    pub async fn members(
        &self,
        tenant: &str,
        group: &str,
        request: PageRequest<'_>,
    ) -> Result<Page<String>> {
        let members = Partitions::shards(&group_name(tenant, group), SHARDS);
        let query = Query::within(&TenantScope::one(tenant)).partitions(members).strict();
        Ok(self.0.list::<Membership>(query, request).await?.map(|member| member.recipient))
    }

    pub async fn has(&self, membership: &Membership) -> Result<bool> {
        Ok(self.0.get::<Membership>(&membership.key()).await?.is_some())
    }

    pub async fn add(&self, membership: &Membership) -> Result<()> {
        self.0.put(membership).await
    }

    pub async fn remove(&self, membership: &Membership) -> Result<()> {
        self.0.delete(&membership.key()).await
    }
}
