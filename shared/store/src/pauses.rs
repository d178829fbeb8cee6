//! Pauses: one item for each tenant's, and one for those that hold for all.

use tocsin_domain::{
    id::{Hash, ItemKey},
    pause::{Pause, PauseList, PauseScope},
    scope::TenantScope,
};

use crate::{
    Result, Stored,
    layout::{IndexKeys, List, Position},
    table::{Item, Query, Table},
};

impl Item for PauseList {
    fn key(&self) -> ItemKey {
        let scope = Hash::of(&[self.tenant.as_deref().unwrap_or_default()]).hex(16);
        ItemKey::new(format!("pauses#{scope}"), "pauses")
    }

    fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        let position = |first: &Pause| Position::new(first.at, self.tenant.as_deref(), &self.key());
        self.list.first().map_or(Vec::new(), |first| List::Pauses.index_keys(&position(first)))
    }
}

#[derive(Clone)]
pub struct PauseStore(pub(crate) Table);

impl PauseStore {
    /// Those that were made for exactly these tenants.
    pub async fn made_for(&self, tenants: &TenantScope) -> Result<PauseList> {
        self.stored(tenants).await.map(Stored::into_value)
    }

    /// Those that hold back any message within `scope`.
    pub async fn affecting(&self, scope: &TenantScope) -> Result<Vec<Pause>> {
        let mut all = self.made_for(&TenantScope::All).await?.list;
        let lists = match scope {
            TenantScope::One(_) => vec![self.made_for(scope).await?],
            TenantScope::All => {
                self.0.list_all(Query::within(scope).list(List::Pauses).strict()).await?
            }
        };
        all.extend(lists.into_iter().filter(|it| it.tenant.is_some()).flat_map(|it| it.list));
        Ok(all)
    }

    /// Answers the pause that holds, which may be an earlier one. `None` if there is no room for it.
    pub async fn add(&self, pause: &Pause) -> Result<Option<Pause>> {
        let mut pauses = self.stored(&pause.scope.tenants).await?;
        self.0.update(&mut pauses, |pauses| pauses.add(pause)).await?;
        Ok(pauses.into_value().list.into_iter().find(|other| other.scope == pause.scope))
    }

    pub async fn lift(&self, scope: &PauseScope) -> Result<()> {
        let lift = |pauses: &mut PauseList| {
            pauses.list.retain(|pause| pause.scope != *scope);
            true
        };
        self.0.update(&mut self.stored(&scope.tenants).await?, lift).await
    }

    async fn stored(&self, tenants: &TenantScope) -> Result<Stored<PauseList>> {
        self.0.get_or(PauseList { tenant: tenants.clone().into(), list: Vec::new() }).await
    }
}
