//! Tenants as the API shows them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tocsin_domain::{channel::Channel, sender::Sender, tenant::Tenant};
use utoipa::ToSchema;

use super::PreferencesView;

#[derive(Serialize, ToSchema)]
pub struct TenantName {
    pub id: String,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = Tenant)]
pub struct TenantView {
    /// The sender of its email. Only a key without a tenant may change this.
    #[schema(value_type = Option<String>)]
    pub from: Option<Sender>,
    /// Over the catalog's `[branding]`. The built-in layout uses `name`, `logoUrl`, `color` and `footer`.
    pub branding: BTreeMap<String, String>,
    /// For recipients who have none of their own.
    pub locale: Option<String>,
    pub time_zone: Option<String>,
    /// Replaces the channels of the rules of `TYPE`, or of the one rule `TYPE/RULE`.
    pub channels: BTreeMap<String, Vec<Channel>>,
    /// Nothing is sent on these, from the moment that they are set.
    pub disabled_channels: Vec<Channel>,
    /// What holds for a recipient who has not chosen.
    pub preferences: PreferencesView,
}

impl From<Tenant> for TenantView {
    fn from(tenant: Tenant) -> Self {
        TenantView {
            from: tenant.from,
            branding: tenant.branding,
            locale: tenant.locale,
            time_zone: tenant.time_zone,
            channels: tenant.channels,
            disabled_channels: tenant.disabled_channels,
            preferences: tenant.preferences.into(),
        }
    }
}

impl From<TenantView> for Tenant {
    fn from(view: TenantView) -> Self {
        Tenant {
            from: view.from,
            branding: view.branding,
            locale: view.locale,
            time_zone: view.time_zone,
            channels: view.channels,
            disabled_channels: view.disabled_channels,
            preferences: view.preferences.into(),
        }
    }
}
