//! API keys. Only a key's hash is stored.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::{
    clock::Time,
    id::{Digest, random_bytes},
};

/// Each role includes the ones before it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Publish,
    Read,
    Operate,
    Admin,
}

#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn generate() -> Self {
        Secret(format!("tocsin_{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>())))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The public name of the key: the start of its hash.
    pub fn id(&self) -> String {
        self.digest().hex(8)
    }

    pub fn hash(&self) -> String {
        self.digest().hex(32)
    }

    fn digest(&self) -> Digest {
        Digest::of(&[&self.0])
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Secret(text.trim().to_owned())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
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
    pub fn new(secret: &Secret, role: Role, now: Time) -> Self {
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

    /// Compares hashes, so the time it takes says nothing useful about the secret.
    pub fn opens_with(&self, secret: &Secret) -> bool {
        self.hash == secret.hash()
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
