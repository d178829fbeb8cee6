//! The sender of an email.

use email_encoding::headers::{rfc2047, writer::EmailWriter};
use lettre::message::Mailbox;
use serde::{Deserialize, Serialize};

use crate::address::Address;

/// `Name <address>`, or only the address.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sender(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "a sender looks like `Acme <no-reply@example.com>`; a name with a comma goes in double quotes"
)]
pub struct InvalidSender;

impl Sender {
    pub fn as_written(&self) -> &str {
        &self.0
    }

    pub fn address(&self) -> String {
        Address::email(&self.0).map(|address| address.expose().to_owned()).unwrap_or_default()
    }

    /// On one line and in ASCII, as SES requires.
    pub fn header(&self) -> String {
        let address = self.address();
        let name = self.0.parse::<Mailbox>().ok().and_then(|mailbox| mailbox.name);
        match (name, address.parse()) {
            (Some(name), _) if !name.is_ascii() => format!("{} <{address}>", encoded_words(&name)),
            (name, Ok(address)) => Mailbox::new(name, address).to_string(),
            (_, Err(_)) => address,
        }
    }
}

/// With the label in upper case, as SES's guide writes it.
fn encoded_words(text: &str) -> String {
    let mut words = String::new();
    rfc2047::encode(text, &mut EmailWriter::new(&mut words, 0, 0, false))
        .expect("writing to a string");
    words.replace("\r\n", "").replace("=?utf-8?b?", "=?UTF-8?B?")
}

impl TryFrom<String> for Sender {
    type Error = InvalidSender;
    fn try_from(text: String) -> Result<Self, InvalidSender> {
        Address::email(&text).or(Err(InvalidSender))?;
        Ok(Sender(text.trim().to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_header_is_ascii() {
        for (written, header) in [
            ("Acme <a@example.com>", "Acme <a@example.com>"),
            ("\"Acme, Inc.\" <a@example.com>", "\"Acme, Inc.\" <a@example.com>"),
            ("Café <a@example.com>", "=?UTF-8?B?Q2Fmw6k=?= <a@example.com>"),
        ] {
            assert_eq!(Sender::try_from(written.to_owned()).unwrap().header(), header);
        }
    }

    #[test]
    fn a_long_name_is_cut_into_words_that_mail_programs_take() {
        let header = Sender(format!("{} <a@example.com>", "é".repeat(100))).header();
        assert!(header.split(' ').all(|word| word.len() <= 75), "{header}");
        assert!(!header.contains(char::is_control), "{header}");
    }
}
