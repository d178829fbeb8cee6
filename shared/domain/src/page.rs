//! Lists come a page at a time.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Where a page starts: at this position, after `skip` of the results that come from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor {
    pub position: String,
    pub skip: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("this is not a cursor that Tocsin gave out")]
pub struct InvalidCursor;

/// The start of a list that is read forwards.
impl Default for Cursor {
    fn default() -> Self {
        Cursor { position: "0".to_owned(), skip: 0 }
    }
}

impl Cursor {
    pub fn skipping(self, skip: usize) -> Cursor {
        Cursor { skip, ..self }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.position.replace('#', "_"), self.skip)
    }
}

impl FromStr for Cursor {
    type Err = InvalidCursor;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = text.len() < 200 && text.bytes().all(|byte| byte.is_ascii_graphic());
        let parts = text.rsplit_once('.').filter(|(position, _)| is_plain && !position.is_empty());
        let cursor = parts.and_then(|(position, skip)| {
            Some(Cursor { position: position.replace('_', "#"), skip: skip.parse().ok()? })
        });
        cursor.ok_or(InvalidCursor)
    }
}

impl TryFrom<String> for Cursor {
    type Error = InvalidCursor;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> String {
        cursor.to_string()
    }
}

#[derive(Clone, Copy)]
pub struct PageRequest<'a> {
    /// `None` for the first page.
    pub from: Option<&'a Cursor>,
    pub take: usize,
}

impl<'a> PageRequest<'a> {
    pub fn new(from: Option<&'a Cursor>, take: usize) -> Self {
        PageRequest { from, take }
    }

    pub fn first(take: usize) -> Self {
        PageRequest { from: None, take }
    }
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<Cursor>,
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }
}
