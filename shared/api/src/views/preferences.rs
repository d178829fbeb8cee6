//! Preferences and suppressions as the API shows them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tocsin_domain::preferences::{Preferences, Suppression, SuppressionCause};
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Suppression)]
pub struct SuppressionView {
    pub id: String,
    /// Null if it holds for every tenant.
    pub tenant: Option<String>,
    /// Null once its owner has been erased.
    pub address: Option<String>,
    pub cause: SuppressionCause,
    pub detail: String,
    pub created_at: Timestamp,
}

impl From<Suppression> for SuppressionView {
    fn from(Suppression { tenant, id, address, cause, detail, at }: Suppression) -> Self {
        SuppressionView { id, tenant, address, cause, detail, created_at: Timestamp(at) }
    }
}

/// By category, then by channel. Either may be `*`, and the more exact entry wins.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Preferences, example = json!({"marketing": {"*": false}, "orders": {"sms": false}}))]
pub struct PreferencesView(pub BTreeMap<String, BTreeMap<String, bool>>);

impl From<Preferences> for PreferencesView {
    fn from(preferences: Preferences) -> Self {
        PreferencesView(preferences.0)
    }
}

impl From<PreferencesView> for Preferences {
    fn from(view: PreferencesView) -> Self {
        Preferences(view.0)
    }
}
