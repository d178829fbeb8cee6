//! The addresses that settings hold. Each is checked as it is read, so an error points at its line.

use base64::{Engine, prelude::BASE64_STANDARD};
use lettre::message::Mailbox;
use serde::{Deserialize, Serialize};

use crate::recipient::Address;

/// `Name <address>`, or only the address.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sender(String);

impl Sender {
    pub fn as_written(&self) -> &str {
        &self.0
    }

    pub fn address(&self) -> String {
        Address::email(&self.0).map(|address| address.expose().to_owned()).unwrap_or_default()
    }

    /// In ASCII, as SES requires.
    pub fn header(&self) -> String {
        match self.0.parse::<Mailbox>().ok().and_then(|mailbox| mailbox.name) {
            Some(name) if !name.is_ascii() => {
                format!("=?UTF-8?B?{}?= <{}>", BASE64_STANDARD.encode(name), self.address())
            }
            Some(name) if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b' ') => {
                format!("{name} <{}>", self.address())
            }
            Some(name) => format!("{name:?} <{}>", self.address()),
            None => self.address(),
        }
    }
}

impl TryFrom<String> for Sender {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let problem = "a sender looks like `Acme <no-reply@example.com>`; \
                       a name with a comma goes in double quotes";
        Address::email(&text).or(Err(problem))?;
        Ok(Sender(text.trim().to_owned()))
    }
}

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

impl TryFrom<String> for Allowed {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let (address, skip) = match text.trim() {
            domain if domain.starts_with('@') => (Address::email(&format!("a{domain}")), 1),
            other => (Address::any(other), 0),
        };
        let problem = format!("`{text}` is not an @domain, email address, +phone number or URL");
        Ok(Allowed(address.or(Err(problem))?.expose()[skip..].to_owned()))
    }
}

/// The URL of an OpenTelemetry collector.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Collector(pub String);

impl TryFrom<String> for Collector {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        Address::url(&text).map(|url| Collector(url.expose().to_owned()))
    }
}
