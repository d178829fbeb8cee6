//! A signed token that lets its bearer act as one recipient, for one purpose.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::{id::Hash, secrets::is_same_secret, signing::SigningSecret, time::Time};

#[derive(Clone, Serialize, Deserialize)]
pub struct RecipientToken {
    #[serde(rename = "t")]
    pub tenant: String,
    #[serde(rename = "r")]
    pub recipient: String,
    #[serde(rename = "p")]
    pub purpose: Purpose,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Inbox {
        until: Time,
        /// An admin asked for it.
        sees_sensitive: bool,
    },
    /// In the links of an email of this category. It never expires: an old email must still work.
    Preferences { category: String },
}

impl RecipientToken {
    /// Its bearer can read it.
    pub fn sign(&self, root: &SigningSecret) -> String {
        let claims = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).expect("plain data"));
        format!("{claims}.{}", signature(root, &claims))
    }

    pub fn verify(token: &str, root: &SigningSecret) -> Option<RecipientToken> {
        let (claims, given) = token.split_once('.')?;
        let is_ours = is_same_secret(given, &signature(root, claims));
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok().filter(|_| is_ours)?)
            .ok()
    }
}

fn signature(root: &SigningSecret, claims: &str) -> String {
    // No tenant's name has a line break, so this key is never one that signs webhooks.
    Hash::of(&[&root.derive("\npass").sign("", 0, claims)]).hex(16)
}
