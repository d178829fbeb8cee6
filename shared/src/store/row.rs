//! An item as the table holds it.

use std::{collections::HashMap, time::Duration};

use aws_sdk_dynamodb::types::AttributeValue::{self, N, S};
use serde::Deserialize;

use super::{FORMAT, Item, Key, Result, StoreError, Stored, new_token};
use crate::clock::Time;

pub(super) type Attributes = HashMap<String, AttributeValue>;

/// Not yet decoded.
#[derive(Clone)]
pub struct Row {
    pub key: Key,
    /// How much of the item's trail was there before the write that left it like this.
    pub known: usize,
    format: u32,
    pub token: String,
    expires: Option<i64>,
    pub(super) json: String,
    /// Its partition and position in the state index.
    pub(super) state: Option<(String, String)>,
}

impl Row {
    pub fn decode<T: Item>(&self) -> Result<Stored<T>> {
        if self.format > FORMAT {
            return Err(StoreError::Newer(self.key.clone(), self.format));
        }
        let value: T = serde_json::from_str(&self.json)
            .map_err(|error| StoreError::Unreadable(self.key.clone(), error.column()))?;
        let known = value.trail().len();
        Ok(Stored { value, token: Some(self.token.clone()), next_token: new_token(), known })
    }

    /// DynamoDB deletes days late. Until it does, an expired item is treated as gone.
    pub(super) fn is_live(&self, now: Time) -> bool {
        self.expires.is_none_or(|expires| now.seconds() < expires)
    }

    fn read(mut take: impl FnMut(&str) -> Option<String>) -> Row {
        let mut number = |name| take(name).and_then(|digits| digits.parse::<i64>().ok());
        let (format, known, expires) = (number("v"), number("f"), number("ttl"));
        Row {
            key: Key::new(take("pk").unwrap_or_default(), take("sk").unwrap_or_default()),
            known: known.unwrap_or(0) as usize,
            format: format.unwrap_or(0) as u32,
            token: take("w").unwrap_or_default(),
            expires,
            json: take("j").unwrap_or_default(),
            state: take("s").zip(take("u")),
        }
    }
}

impl From<Attributes> for Row {
    fn from(mut attributes: Attributes) -> Row {
        Row::read(|name| match attributes.remove(name)? {
            S(text) | N(text) => Some(text),
            _ => None,
        })
    }
}

/// From DynamoDB's wire format, in which the stream delivers items.
impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Scalar {
            #[serde(rename = "S", alias = "N")]
            text: Option<String>,
        }
        let mut attributes = HashMap::<String, Scalar>::deserialize(deserializer)?;
        Ok(Row::read(|name| attributes.remove(name)?.text))
    }
}

impl Key {
    pub(super) fn attributes(&self) -> Attributes {
        HashMap::from([("pk".into(), S(self.pk.clone())), ("sk".into(), S(self.sk.clone()))])
    }
}

pub(super) fn number(value: impl ToString) -> AttributeValue {
    N(value.to_string())
}

pub(super) fn encode(
    item: &impl Item,
    token: &str,
    known: usize,
    retention: Duration,
) -> Attributes {
    let mut attributes = item.key().attributes();
    attributes.insert("v".into(), number(FORMAT));
    attributes.insert("w".into(), S(token.to_owned()));
    attributes.insert("j".into(), S(serde_json::to_string(item).expect("plain data")));
    if known > 0 {
        attributes.insert("f".into(), number(known));
    }
    if let Some(expires) = item.expires(retention) {
        attributes.insert("ttl".into(), number(expires.seconds() + 1));
    }
    for listing in item.listings() {
        attributes.insert(listing.index.hash_key.into(), S(listing.partition));
        attributes.insert(listing.index.range_key.into(), S(listing.position));
    }
    attributes
}
