//! Whose data a read may see.

use serde::{Deserialize, Serialize};

/// Every read that lists, or looks up an id from a request, takes one. The store returns nothing outside
/// it. There is no default, so reading across tenants is always written out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Option<String>", into = "Option<String>")]
pub enum TenantScope {
    /// Every tenant's, and what belongs to none.
    All,
    One(String),
}

impl TenantScope {
    pub fn one(tenant: &str) -> Self {
        TenantScope::One(tenant.to_owned())
    }

    pub fn tenant(&self) -> Option<&str> {
        match self {
            TenantScope::All => None,
            TenantScope::One(tenant) => Some(tenant),
        }
    }

    /// Whether it covers something that belongs to `owner`, or to no tenant.
    pub fn covers(&self, owner: Option<&str>) -> bool {
        self.tenant().is_none_or(|tenant| owner == Some(tenant))
    }
}

impl From<Option<String>> for TenantScope {
    fn from(tenant: Option<String>) -> Self {
        tenant.map_or(TenantScope::All, TenantScope::One)
    }
}

impl From<TenantScope> for Option<String> {
    fn from(scope: TenantScope) -> Self {
        scope.tenant().map(str::to_owned)
    }
}
