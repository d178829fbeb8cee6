//! API keys as the API shows them.

use serde::{Deserialize, Serialize};
use tocsin_domain::api_key::{ApiKey, Role};
use utoipa::ToSchema;

use super::Timestamp;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Key)]
pub struct KeyView {
    pub id: String,
    pub name: Option<String>,
    pub tenant: Option<String>,
    pub role: Role,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

impl From<ApiKey> for KeyView {
    fn from(key: ApiKey) -> Self {
        KeyView {
            created_at: Timestamp(key.created),
            expires_at: key.expires.map(Timestamp),
            revoked_at: key.revoked.map(Timestamp),
            id: key.id,
            name: key.name,
            tenant: key.tenant,
            role: key.role,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewKey {
    /// Shown this once; only its hash is stored.
    pub key: String,
    #[serde(flatten)]
    pub about: KeyView,
}
