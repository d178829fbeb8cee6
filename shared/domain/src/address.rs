//! Addresses, checked and in the one spelling that providers take.

use std::fmt;

use url::{Host, Url};

use crate::id::Hash;

const MAX_URL: usize = 2048;

/// The fields of a recipient that hold an address.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "camelCase")]
pub enum AddressField {
    Email,
    Phone,
    PushEndpoint,
    WebhookUrl,
    SlackUrl,
}

impl AddressField {
    pub fn parse(self, text: &str) -> Result<Address, InvalidAddress> {
        match self {
            AddressField::Email => Address::email(text),
            AddressField::Phone => Address::phone(text),
            AddressField::PushEndpoint => Address::device(text),
            AddressField::WebhookUrl | AddressField::SlackUrl => {
                Address::url(text).map_err(|_| InvalidAddress::Url(self))
            }
        }
    }

    pub fn is_url(self) -> bool {
        matches!(self, AddressField::WebhookUrl | AddressField::SlackUrl)
    }

    /// Whether whoever knows the address can send to it, so that it must not serve as a name.
    pub fn is_credential(self) -> bool {
        self == AddressField::SlackUrl
    }
}

/// None of these quotes the address.
#[derive(Debug, thiserror::Error)]
pub enum InvalidAddress {
    #[error("`email` is not one email address")]
    Email,
    #[error("`phone` is not a number with `+` and a country code")]
    Phone,
    #[error("`pushEndpoint` is not the ARN of an SNS platform endpoint")]
    Device,
    #[error("`{0}` is not an http(s) URL of up to {MAX_URL} bytes")]
    Url(AddressField),
    #[error("this is not an email address, phone number, URL or push endpoint")]
    Any,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Address {
    Email(String),
    Phone(String),
    Url(Url),
    Device(String),
    Inbox,
}

impl Address {
    /// Whichever kind it looks like.
    pub fn any(text: &str) -> Result<Address, InvalidAddress> {
        (Address::url(text).or_else(|_| Address::device(text)).or_else(|_| Address::phone(text)))
            .or_else(|_| Address::email(text))
            .map_err(|_| InvalidAddress::Any)
    }

    /// Only an endpoint: publishing to any other ARN could reach a whole topic.
    fn device(text: &str) -> Result<Address, InvalidAddress> {
        match text.trim().split(':').collect::<Vec<_>>()[..] {
            ["arn", _, "sns", _, _, resource]
                if resource.starts_with("endpoint/") && text.len() <= 512 =>
            {
                Ok(Address::Device(text.trim().to_owned()))
            }
            _ => Err(InvalidAddress::Device),
        }
    }

    /// The same for every spelling that reaches the same place.
    pub fn identity(&self) -> String {
        match self {
            Address::Email(email) => email.to_lowercase(),
            other => other.expose().to_owned(),
        }
    }

    pub fn fingerprint(&self) -> String {
        Hash::of(&[&self.identity()]).hex(12)
    }

    /// Takes `a@example.com` or `Name <a@example.com>`.
    pub fn email(text: &str) -> Result<Address, InvalidAddress> {
        let mailbox: lettre::message::Mailbox =
            text.trim().parse().map_err(|_| InvalidAddress::Email)?;
        let user = mailbox.email.user();
        match Host::parse(mailbox.email.domain()) {
            Ok(Host::Domain(domain)) if user.is_ascii() => {
                Ok(Address::Email(format!("{user}@{domain}")))
            }
            _ => Err(InvalidAddress::Email),
        }
    }

    /// Takes E.164 with the usual punctuation. Without a country code a number is ambiguous.
    pub fn phone(text: &str) -> Result<Address, InvalidAddress> {
        let number =
            text.replace("(0)", "").replace(|c: char| c.is_whitespace() || "-.()/".contains(c), "");
        match number.strip_prefix('+') {
            Some(digits)
                if (7..=15).contains(&digits.len())
                    && !digits.starts_with('0')
                    && digits.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                Ok(Address::Phone(number))
            }
            _ => Err(InvalidAddress::Phone),
        }
    }

    pub fn url(text: &str) -> Result<Address, InvalidAddress> {
        Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && text.len() <= MAX_URL)
            .map(Address::Url)
            .ok_or(InvalidAddress::Url(AddressField::WebhookUrl))
    }

    /// For providers and the API, never for logs.
    pub fn expose(&self) -> &str {
        match self {
            Address::Email(text) | Address::Phone(text) | Address::Device(text) => text,
            Address::Url(url) => url.as_str(),
            Address::Inbox => "inbox",
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Address(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everyday_spellings_give_the_same_address() {
        for text in ["Ada@Example.COM", " Ada@example.com\r\n", "Ada L <Ada@example.com>"] {
            assert_eq!(Address::email(text).unwrap().expose(), "Ada@example.com");
        }
        assert_eq!(Address::email("a@bücher.example").unwrap().expose(), "a@xn--bcher-kva.example");
        for text in ["+44 20 7946 0000", "+44 (0)20 7946-0000", "+44.20.7946.0000"] {
            assert_eq!(Address::phone(text).unwrap().expose(), "+442079460000");
        }
    }

    #[test]
    fn what_is_not_one_address_is_refused() {
        for text in ["ada", "a@example.com, b@example.com", "a@example.com\r\nBcc: b@example.com"] {
            assert!(Address::email(text).is_err(), "{text}");
        }
        assert!(Address::phone("020 7946 0000").is_err());
        assert!(Address::url("file:///etc/hosts").is_err());
    }
}
