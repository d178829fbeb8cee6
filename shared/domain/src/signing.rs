//! Standard Webhooks signatures.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::id::random_bytes;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SigningSecret(Vec<u8>);

#[derive(Debug, thiserror::Error)]
#[error("a signing secret is `whsec_` and then base64")]
pub struct InvalidSigningSecret;

impl SigningSecret {
    pub fn generate() -> Self {
        SigningSecret(random_bytes::<32>().into())
    }

    /// A secret from which neither this one nor its siblings can be worked out.
    pub fn derive(&self, name: &str) -> Self {
        SigningSecret(self.mac(&[name]))
    }

    /// One entry of the `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        let mac = self.mac(&[id, ".", &timestamp.to_string(), ".", body]);
        format!("v1,{}", BASE64_STANDARD.encode(mac))
    }

    fn mac(&self, parts: &[&str]) -> Vec<u8> {
        let mut mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes any key");
        parts.iter().for_each(|part| mac.update(part.as_bytes()));
        mac.finalize().into_bytes().to_vec()
    }
}

impl From<SigningSecret> for String {
    fn from(secret: SigningSecret) -> String {
        format!("whsec_{}", BASE64_STANDARD.encode(secret.0))
    }
}

impl TryFrom<String> for SigningSecret {
    type Error = InvalidSigningSecret;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text.trim().trim_start_matches("whsec_"));
        bytes.map(SigningSecret).or(Err(InvalidSigningSecret))
    }
}

impl fmt::Debug for SigningSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SigningSecret(..)")
    }
}
