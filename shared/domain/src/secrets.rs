//! Credentials. The catalog only names them.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::text::with_causes;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SecretName(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "this is the name of a secret, in letters, digits, `-` and `_`, and never the secret itself"
)]
pub struct InvalidSecretName;

impl SecretName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for SecretName {
    type Error = InvalidSecretName;
    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let is_name = is_plain && (1..=64).contains(&name.len()) && !name.starts_with("whsec_");
        if is_name { Ok(SecretName(name)) } else { Err(InvalidSecretName) }
    }
}

/// Says why a secret cannot be had, and holds no secret.
#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    #[error("cannot read the secret {id}: {}", with_causes(&**.cause))]
    Unreadable { id: String, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("the secret {0} is not text")]
    NotText(String),
}

#[async_trait]
pub trait Secrets: Send + Sync {
    async fn get(&self, name: &SecretName) -> Result<String, SecretError>;
}

/// Compares a secret or a signature in a time that says nothing about where the two differ.
pub fn is_same_secret(one: &str, other: &str) -> bool {
    subtle::ConstantTimeEq::ct_eq(one.as_bytes(), other.as_bytes()).into()
}
