//! Credentials. The catalog only names them.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SecretName(String);

impl SecretName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for SecretName {
    type Error = &'static str;
    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if is_plain && (1..=64).contains(&name.len()) && !name.starts_with("whsec_") {
            return Ok(SecretName(name));
        }
        Err(
            "this is the name of a secret, in letters, digits, `-` and `_`, and never the secret itself",
        )
    }
}

#[async_trait]
pub trait Secrets: Send + Sync {
    /// The error says why not, and holds no secret.
    async fn get(&self, name: &SecretName) -> Result<String, String>;
}
