//! An item as the table holds it.

use std::{collections::HashMap, time::Duration};

use aws_sdk_dynamodb::types::AttributeValue::{self, N, S};
use serde::Deserialize;
use tocsin_domain::{id::ItemKey, time::Time};

use super::{Item, format::read_item, item::new_token};
use crate::{Result, Stored};

pub(crate) type Attributes = HashMap<String, AttributeValue>;

/// Not yet decoded.
#[derive(Clone)]
pub(crate) struct Row {
    pub key: ItemKey,
    /// How much of the item's history was there before the write that left it like this.
    pub known: usize,
    format: u32,
    pub token: String,
    expires: Option<i64>,
    pub(crate) json: String,
    /// Its partition and position in the state index.
    pub(crate) state: Option<(String, String)>,
}

impl Row {
    pub fn decode<T: Item>(&self) -> Result<Stored<T>> {
        let value: T = read_item(&self.key, self.format, &self.json)?;
        let known = value.history().len();
        Ok(Stored { value, token: Some(self.token.clone()), next_token: new_token(), known })
    }

    /// DynamoDB deletes days late. Until it does, an expired item is treated as gone.
    pub(crate) fn is_live(&self, now: Time) -> bool {
        self.expires.is_none_or(|expires| now.seconds() < expires)
    }

    fn of(
        [pk, sk, format, known, token, json, list, position, expires]: [Option<String>; 9],
    ) -> Row {
        let number = |digits: Option<String>| digits?.parse::<i64>().ok();
        Row {
            key: ItemKey::new(pk.unwrap_or_default(), sk.unwrap_or_default()),
            known: number(known).unwrap_or(0) as usize,
            format: number(format).unwrap_or(0) as u32,
            token: token.unwrap_or_default(),
            expires: number(expires),
            json: json.unwrap_or_default(),
            state: list.zip(position),
        }
    }
}

impl From<Attributes> for Row {
    fn from(mut attributes: Attributes) -> Row {
        let take = |name| match attributes.remove(name)? {
            S(text) | N(text) => Some(text),
            _ => None,
        };
        Row::of(["pk", "sk", "v", "f", "w", "j", "s", "u", "ttl"].map(take))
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
        #[derive(Deserialize)]
        struct Image {
            pk: Option<Scalar>,
            sk: Option<Scalar>,
            v: Option<Scalar>,
            f: Option<Scalar>,
            w: Option<Scalar>,
            j: Option<Scalar>,
            s: Option<Scalar>,
            u: Option<Scalar>,
            ttl: Option<Scalar>,
        }
        let Image { pk, sk, v, f, w, j, s, u, ttl } = Image::deserialize(deserializer)?;
        Ok(Row::of([pk, sk, v, f, w, j, s, u, ttl].map(|scalar| scalar?.text)))
    }
}

pub(crate) fn key_attributes(key: &ItemKey) -> Attributes {
    HashMap::from([("pk".into(), S(key.pk.clone())), ("sk".into(), S(key.sk.clone()))])
}

pub(crate) fn number(value: impl ToString) -> AttributeValue {
    N(value.to_string())
}

pub(crate) fn encode(
    item: &impl Item,
    token: &str,
    known: usize,
    retention: Duration,
) -> Attributes {
    // With room for all that follows.
    let (mut attributes, key) = (Attributes::with_capacity(14), item.key());
    attributes.extend([("pk".into(), S(key.pk)), ("sk".into(), S(key.sk))]);
    attributes.insert("v".into(), number(item.format()));
    attributes.insert("w".into(), S(token.to_owned()));
    attributes.insert("j".into(), S(serde_json::to_string(item).expect("plain data")));
    if known > 0 {
        attributes.insert("f".into(), number(known));
    }
    if let Some(expires) = item.expires(retention) {
        attributes.insert("ttl".into(), number(expires.seconds() + 1));
    }
    for keys in item.index_keys() {
        attributes.insert(keys.index.hash_key.into(), S(keys.partition));
        attributes.insert(keys.index.range_key.into(), S(keys.position));
    }
    attributes
}
