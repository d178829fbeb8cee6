//! JSON as the publisher wrote it: keys keep their order and numbers keep their digits.

use std::{
    fmt::{self, Write},
    sync::Arc,
};

use indexmap::IndexMap;
use serde::de::Error as _;
use serde_json::value::RawValue;

use crate::text::without_bom;

/// How deeply arrays and objects may nest.
pub const MAX_DEPTH: usize = 64;

pub type Fields = IndexMap<String, Json>;

/// Cheap to clone. Has no `Debug`, because it holds payloads.
#[derive(Clone, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    Number(Arc<str>),
    String(Arc<str>),
    Array(Arc<[Json]>),
    Object(Arc<Fields>),
}

impl Json {
    pub fn parse(text: &str) -> serde_json::Result<Json> {
        Json::read(serde_json::from_str(without_bom(text))?, 0)
    }

    fn read(raw: &RawValue, depth: usize) -> serde_json::Result<Json> {
        let text = raw.get();
        Ok(match text.as_bytes()[0] {
            b'{' | b'[' if depth == MAX_DEPTH => {
                let problem = format!("nested more than {MAX_DEPTH} levels deep");
                return Err(serde_json::Error::custom(problem));
            }
            b'{' => Json::Object(Arc::new(
                serde_json::from_str::<IndexMap<String, &RawValue>>(text)?
                    .into_iter()
                    .map(|(key, value)| Ok((key, Json::read(value, depth + 1)?)))
                    .collect::<serde_json::Result<_>>()?,
            )),
            b'[' => Json::Array(
                serde_json::from_str::<Vec<&RawValue>>(text)?
                    .into_iter()
                    .map(|value| Json::read(value, depth + 1))
                    .collect::<serde_json::Result<_>>()?,
            ),
            b'"' => Json::String(serde_json::from_str(text)?),
            b'n' => Json::Null,
            first @ (b't' | b'f') => Json::Bool(first == b't'),
            _ => Json::Number(text.into()),
        })
    }

    pub fn fields(&self) -> Option<&Fields> {
        match self {
            Json::Object(fields) => Some(fields),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.fields()?.get(key)
    }

    pub fn items(&self) -> Option<&[Json]> {
        match self {
            Json::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn at(&self, path: &[&str]) -> Option<&Json> {
        path.iter().try_fold(self, |json, key| json.get(key))
    }

    /// Sets the field at `path`, making objects on the way; or, with `None`, removes it.
    pub fn set(&mut self, path: &[&str], value: Option<Json>) {
        match (path, &mut *self, value) {
            ([], _, value) => *self = value.unwrap_or(Json::Null),
            ([key], Json::Object(fields), None) => drop(Arc::make_mut(fields).shift_remove(*key)),
            ([key, rest @ ..], Json::Object(fields), value) => {
                if value.is_some() || fields.contains_key(*key) {
                    Arc::make_mut(fields)
                        .entry((*key).to_owned())
                        .or_insert(Json::Null)
                        .set(rest, value);
                }
            }
            (_, _, None) => {}
            (_, _, value) => {
                *self = Fields::new().into();
                self.set(path, value);
            }
        }
    }

    pub fn object<const N: usize>(fields: [(&str, Json); N]) -> Json {
        Fields::from(fields.map(|(name, value)| (name.to_owned(), value))).into()
    }

    /// A string's characters or a number's digits: what can serve as an id.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Json::String(text) | Json::Number(text) => Some(text),
            _ => None,
        }
    }

    /// A spelling shared by all JSON with this meaning, whatever its key order and number format.
    pub fn canonical(&self) -> String {
        let mut out = String::new();
        self.write(&mut out, true).expect("writing to a string");
        out
    }

    fn write(&self, out: &mut impl Write, canonical: bool) -> fmt::Result {
        match self {
            Json::Null => out.write_str("null"),
            Json::Bool(value) => write!(out, "{value}"),
            Json::Number(digits) if canonical => out.write_str(&canonical_number(digits)),
            Json::Number(digits) => out.write_str(digits),
            Json::String(text) => write_string(out, text),
            Json::Array(items) => {
                out.write_char('[')?;
                for (i, item) in items.iter().enumerate() {
                    out.write_str(if i == 0 { "" } else { "," })?;
                    item.write(out, canonical)?;
                }
                out.write_char(']')
            }
            Json::Object(fields) => {
                let mut fields: Vec<_> = fields.iter().collect();
                if canonical {
                    fields.sort_unstable_by_key(|(key, _)| *key);
                }
                out.write_char('{')?;
                for (i, (key, value)) in fields.into_iter().enumerate() {
                    out.write_str(if i == 0 { "" } else { "," })?;
                    write_string(out, key)?;
                    out.write_char(':')?;
                    value.write(out, canonical)?;
                }
                out.write_char('}')
            }
        }
    }
}

fn write_string(out: &mut impl Write, text: &str) -> fmt::Result {
    out.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?)
}

/// Significant digits and a power of ten, with no rounding: `5.00`, `5` and `0.5e1` are all `5e0`.
fn canonical_number(number: &str) -> String {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let Ok(exponent) = exponent.parse::<i64>() else {
        return number.to_owned();
    };
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let dropped_zeros = digits.len() - digits.trim_end_matches('0').len();
    match digits.trim_matches('0') {
        "" => "0".to_owned(),
        significant => {
            let exponent = i128::from(exponent) + dropped_zeros as i128 - fraction.len() as i128;
            format!("{sign}{significant}e{exponent}")
        }
    }
}

/// Compact JSON.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, false)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Json {
        Json::String(text.into())
    }
}

impl From<Fields> for Json {
    fn from(fields: Fields) -> Json {
        Json::Object(Arc::new(fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(text: &str) -> String {
        Json::parse(text).unwrap().canonical()
    }

    #[test]
    fn order_and_digits_are_kept() {
        let text = r#"{"b":19.90,"a":[123456789012345678901234567890123456789012,1e3,null]}"#;
        assert_eq!(Json::parse(text).unwrap().to_string(), text);
    }

    #[test]
    fn key_order_spacing_and_number_spelling_are_not_differences() {
        assert_eq!(
            canonical(r#"{"a": 5.0, "b": ["é", -0, 1200]}"#),
            canonical("\u{feff}{\r\n\"b\":[\"\\u00e9\",0.0,1.2E+3],\"a\":5.00}"),
        );
    }

    #[test]
    fn values_that_a_float_would_merge_stay_distinct() {
        for (a, b) in [
            ("9007199254740993", "9007199254740992"),
            ("0.1", "0.10000000000000000001"),
            ("10", "1"),
            ("-1", "1"),
            ("5", "\"5\""),
            ("[1,2]", "[2,1]"),
        ] {
            assert_ne!(canonical(a), canonical(b));
        }
    }

    #[test]
    fn nesting_past_the_limit_is_refused() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Json::parse(&nested(MAX_DEPTH)).is_ok());
        assert!(Json::parse(&nested(MAX_DEPTH + 1)).is_err());
        assert!(Json::parse(&nested(100_000)).is_err());
    }
}
