//! API keys. Only a key's hash is stored.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::{
    id::{Hash, random_bytes},
    secrets::is_same_secret,
    time::Time,
};

/// Each role includes the ones before it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Publish,
    Read,
    Operate,
    Admin,
}

#[derive(Clone)]
pub struct KeySecret(String);

impl KeySecret {
    pub fn generate() -> Self {
        KeySecret(format!("tocsin_{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>())))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The public name of the key: the start of its hash.
    pub fn id(&self) -> String {
        self.sha256().hex(8)
    }

    pub fn hash(&self) -> String {
        self.sha256().hex(32)
    }

    fn sha256(&self) -> Hash {
        Hash::of(&[&self.0])
    }
}

impl From<&str> for KeySecret {
    fn from(text: &str) -> Self {
        KeySecret(text.trim().to_owned())
    }
}

impl fmt::Debug for KeySecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("KeySecret(..)")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ApiKey {
    pub id: String,
    hash: String,
    pub name: Option<String>,
    /// `None` spans all tenants.
    pub tenant: Option<String>,
    pub role: Role,
    pub created: Time,
    pub expires: Option<Time>,
    pub revoked: Option<Time>,
}

impl ApiKey {
    pub fn new(secret: &KeySecret, role: Role, now: Time) -> Self {
        ApiKey {
            id: secret.id(),
            hash: secret.hash(),
            name: None,
            tenant: None,
            role,
            created: now,
            expires: None,
            revoked: None,
        }
    }

    pub fn is_live(&self, now: Time) -> bool {
        self.revoked.is_none() && self.expires.is_none_or(|expires| now < expires)
    }

    pub fn opens_with(&self, secret: &KeySecret) -> bool {
        is_same_secret(&self.hash, &secret.hash())
    }
}

/// A sign-in to the console. Like a key, it is found by the hash of its secret.
#[derive(Serialize, Deserialize)]
pub struct Session {
    pub hash: String,
    /// The id of the key that it stands for.
    pub key: String,
    pub until: Time,
    pub csrf: String,
}

impl Session {
    pub fn new(secret: &KeySecret, key: &ApiKey, until: Time) -> Self {
        Session {
            hash: secret.hash(),
            key: key.id.clone(),
            until,
            csrf: hex::encode(random_bytes::<16>()),
        }
    }
}
