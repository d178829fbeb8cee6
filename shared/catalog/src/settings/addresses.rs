//! The addresses that settings hold. Each is checked as it is read, so an error points at its line.

use serde::{Deserialize, Serialize};
use tocsin_domain::address::{Address, InvalidAddress};

/// An entry of `only_to`: `@domain`, an email address, a phone number, or a URL and all below it.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Allowed(String);

impl Allowed {
    pub fn covers(&self, address: &Address) -> bool {
        match address {
            Address::Email(email) if self.0.starts_with('@') => email.ends_with(&self.0),
            Address::Url(url) => url.as_str().strip_prefix(&self.0).is_some_and(|rest| {
                self.0.ends_with('/') || rest.is_empty() || rest.starts_with(['/', '?'])
            }),
            other => other.expose().eq_ignore_ascii_case(&self.0),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an @domain, email address, +phone number or URL")]
pub(super) struct InvalidAllowed(String);

impl TryFrom<String> for Allowed {
    type Error = InvalidAllowed;
    fn try_from(text: String) -> Result<Self, InvalidAllowed> {
        let (address, skip) = match text.trim() {
            domain if domain.starts_with('@') => (Address::email(&format!("a{domain}")), 1),
            other => (Address::any(other), 0),
        };
        Ok(Allowed(address.or(Err(InvalidAllowed(text)))?.expose()[skip..].to_owned()))
    }
}

/// The URL of an OpenTelemetry collector.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Collector(pub String);

impl TryFrom<String> for Collector {
    type Error = InvalidAddress;
    fn try_from(text: String) -> Result<Self, InvalidAddress> {
        Address::url(&text).map(|url| Collector(url.expose().to_owned()))
    }
}
