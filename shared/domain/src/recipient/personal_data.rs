//! What gives a person away in text that others still need.

use super::Recipient;
use crate::{address::Address, channel::Channel, json::Json};

const ERASED: &str = "[erased]";

#[derive(Default)]
pub struct PersonalData {
    /// The person, as each record of them has it.
    known: Vec<Recipient>,
}

impl PersonalData {
    pub fn learn(&mut self, recipient: &Recipient) {
        let recipient = Recipient { id: None, data: None, ..recipient.clone() };
        if !self.known.contains(&recipient) {
            self.known.push(recipient);
        }
    }

    /// What they go by where they are written inline with no id. Not URLs, which teams share.
    pub fn aliases(&self) -> std::collections::BTreeSet<String> {
        let personal = self.addresses().filter(|address| !matches!(address, Address::Url(_)));
        personal.map(|address| address.identity()).collect()
    }

    /// False for someone who only shares a phone or a mailbox with them.
    pub fn could_be(&self, other: &Recipient) -> bool {
        let agree = |one: Option<String>, other: Option<String>| {
            one.zip(other).is_none_or(|(one, other)| one == other)
        };
        let name = |person: &Recipient| person.name.as_ref().map(|name| name.trim().to_lowercase());
        let email = |person: &Recipient| Some(person.address(Channel::Email)?.ok()?.identity());
        self.known
            .iter()
            .any(|known| agree(name(known), name(other)) && agree(email(known), email(other)))
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.known.iter().flat_map(Recipient::addresses)
    }

    /// A name alone could be anyone's.
    pub fn are_in(&self, text: &str) -> bool {
        let written = self.known.iter().filter_map(|person| person.phone.clone());
        self.aliases().into_iter().chain(written).any(|alias| without(text, &alias) != text)
    }

    pub fn removed_from_text(&self, text: &str) -> String {
        match Json::parse(text) {
            Ok(inner @ (Json::Object(_) | Json::Array(_))) if self.are_in(text) => {
                self.removed_from(&inner).to_string()
            }
            _ => self.words().iter().fold(text.to_owned(), |text, word| without(&text, word)),
        }
    }

    pub fn removed_from(&self, json: &Json) -> Json {
        match json {
            Json::String(text) if self.names().any(|name| name == text.trim()) => ERASED.into(),
            Json::String(text) => self.removed_from_text(text).as_str().into(),
            Json::Array(items) => {
                Json::Array(items.iter().map(|item| self.removed_from(item)).collect())
            }
            Json::Object(fields) => {
                let fields =
                    fields.iter().map(|(name, value)| (name.clone(), self.removed_from(value)));
                Json::Object(std::sync::Arc::new(fields.collect()))
            }
            other => other.clone(),
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.known
            .iter()
            .filter_map(|person| Some(person.name.as_deref()?.trim()))
            .filter(|name| !name.is_empty())
    }

    /// What is theirs wherever it stands. A name of one word may be any word.
    fn words(&self) -> Vec<String> {
        let written = self
            .known
            .iter()
            .flat_map(|person| [&person.email, &person.phone, &person.webhook_url]);
        let names = self.names().filter(|name| name.contains(' ')).map(str::to_owned);
        (written
            .flatten()
            .cloned()
            .chain(self.addresses().map(|address| address.expose().to_owned()))
            .chain(names))
        .collect()
    }
}

/// Only where `word` stands whole: `ann@example.com` is not in `mary.ann@example.com`.
fn without(text: &str, word: &str) -> String {
    let (folded, word) = (text.to_ascii_lowercase(), word.trim().to_ascii_lowercase());
    let (mut kept, mut from) = (String::new(), 0);
    for (at, _) in folded.match_indices(&word).filter(|_| word.len() > 2) {
        let (before, after) = (&text[..at], &text[at + word.len()..]);
        let joins = ['.', '_', '+', '-', '@'];
        if !before.trim_end_matches(joins).ends_with(char::is_alphanumeric)
            && !after.trim_start_matches(joins).starts_with(char::is_alphanumeric)
        {
            kept.extend([&text[from..at], ERASED]);
            from = at + word.len();
        }
    }
    kept + &text[from..]
}
