//! Turns a walk into pages of results.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Hit, Result, Row, Table, Walk};

/// The most items read for a page of a usual size. A filter that matches less gives a short page and
/// a cursor.
const MAX_READ: usize = 1000;

/// The most stored bytes behind one page. Lambda cannot answer with over 6 MB.
const MAX_BYTES: usize = 2_000_000;

/// Where a page starts: at this position, after `skip` of the results that come from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor {
    position: String,
    skip: usize,
}

/// The start of a walk forwards.
impl Default for Cursor {
    fn default() -> Self {
        Cursor { position: "0".to_owned(), skip: 0 }
    }
}

impl Cursor {
    pub fn at(hit: &Hit) -> Cursor {
        Cursor { position: hit.position.clone(), skip: 0 }
    }

    pub fn skipping(self, skip: usize) -> Cursor {
        Cursor { skip, ..self }
    }

    /// For results that are made after the page is read.
    pub fn into_parts(self) -> (Cursor, usize) {
        (self.clone().skipping(0), self.skip)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.position.replace('#', "_"), self.skip)
    }
}

impl FromStr for Cursor {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = text.len() < 200 && text.bytes().all(|byte| byte.is_ascii_graphic());
        let parts = text.rsplit_once('.').filter(|(position, _)| is_plain && !position.is_empty());
        let cursor = parts.and_then(|(position, skip)| {
            Some(Cursor { position: position.replace('_', "#"), skip: skip.parse().ok()? })
        });
        cursor.ok_or("this is not a cursor that Tocsin gave out")
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> String {
        cursor.to_string()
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

impl Table {
    /// The results of a whole walk, for one that is known to be short.
    pub async fn gather<T, R: IntoIterator<Item = T>>(
        &self,
        walk: Walk,
        results: impl Fn(&Hit, &Row) -> Result<R>,
    ) -> Result<Vec<T>> {
        let (mut all, mut from) = (Vec::new(), None);
        loop {
            let page = self.page(walk.clone(), from.as_ref(), 500, &results).await?;
            all.extend(page.items);
            from = page.next;
            if from.is_none() {
                return Ok(all);
            }
        }
    }

    /// Up to `take` results. `results` gives those of one item: none, if it is filtered out.
    pub async fn page<T, R: IntoIterator<Item = T>>(
        &self,
        walk: Walk,
        from: Option<&Cursor>,
        take: usize,
        results: impl Fn(&Hit, &Row) -> Result<R>,
    ) -> Result<Page<T>> {
        let mut reader = self.read(walk, from.map(|cursor| cursor.position.as_str()), take + 1);
        let mut items = Vec::new();
        let (mut read, mut bytes) = (0, 0);
        loop {
            // One more than is needed shows whether there is a next page.
            let hits = reader.take((take + 1 - items.len()).max(read.min(200))).await?;
            if hits.is_empty() {
                return Ok(Page { items, next: None });
            }
            let unread = hits.iter().filter(|hit| hit.row.is_none()).map(|hit| hit.key.clone());
            let rows = self.rows(unread.collect::<Vec<_>>()).await?;
            for hit in &hits {
                let cursor = |skip| Some(Cursor::at(hit).skipping(skip));
                if read == MAX_READ.max(take * 2) || bytes > MAX_BYTES {
                    return Ok(Page { items, next: cursor(0) });
                }
                read += 1;
                let Some(row) = hit.row.as_deref().or(rows.get(&hit.key)) else { continue };
                let seen = from.filter(|from| from.position == hit.position).map_or(0, |c| c.skip);
                let before = items.len();
                for (index, item) in results(hit, row)?.into_iter().enumerate().skip(seen) {
                    if items.len() == take {
                        return Ok(Page { items, next: cursor(index) });
                    }
                    items.push(item);
                }
                bytes += if items.len() > before { row.json.len() } else { 0 };
            }
        }
    }
}
