//! Turns a query into pages of items. This is where a tenant scope is enforced.

use tocsin_domain::{
    id::ItemKey,
    page::{Page, PageRequest},
    scope::TenantScope,
};

use super::{Entries, IndexEntry, Item, Query, Row, Table};
use crate::{Result, Stored, layout::Partitions};

/// The most items read for a page of a usual size. A filter that matches less gives a short page and
/// a cursor.
const MAX_READ: usize = 1000;

/// The most stored bytes behind one page. Lambda cannot answer with over 6 MB.
const MAX_BYTES: usize = 2_000_000;

/// What a list's rows are read as.
pub(crate) trait Listed: Sized {
    fn read(row: &Row) -> Result<Self>;

    fn is_within(&self, scope: &TenantScope) -> bool;
}

impl<T: Item> Listed for Stored<T> {
    fn read(row: &Row) -> Result<Self> {
        row.decode()
    }

    fn is_within(&self, scope: &TenantScope) -> bool {
        scope.covers(self.value.tenant())
    }
}

impl Table {
    /// The item at `key`, unless it is outside `scope`.
    pub async fn find<T: Item>(
        &self,
        scope: &TenantScope,
        key: &ItemKey,
    ) -> Result<Option<Stored<T>>> {
        Ok(self.get::<T>(key).await?.filter(|item| item.is_within(scope)))
    }

    /// A page of items of one kind.
    pub async fn list<T: Item>(&self, query: Query, request: PageRequest<'_>) -> Result<Page<T>> {
        self.page(query, request, |_, item: Stored<T>| [item.into_value()]).await
    }

    /// Every item, for a query that is known to be short.
    pub async fn list_all<T: Item>(&self, query: Query) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut from = None;
        loop {
            let page = self.list(query.clone(), PageRequest::new(from.as_ref(), 500)).await?;
            all.extend(page.items);
            from = page.next;
            if from.is_none() {
                return Ok(all);
            }
        }
    }

    /// A page of results. `results` gives those of one item: none, if it is filtered out.
    pub async fn page<I: Listed, T, R: IntoIterator<Item = T>>(
        &self,
        query: Query,
        PageRequest { from, take }: PageRequest<'_>,
        results: impl Fn(&IndexEntry, I) -> R,
    ) -> Result<Page<T>> {
        let mut entries =
            Entries::read(self, &query, from.map(|it| it.position.as_str()), take + 1);
        let mut items = Vec::new();
        let (mut read, mut bytes) = (0, 0);
        loop {
            // One more than is needed shows whether there is a next page.
            let batch = entries.take((take + 1 - items.len()).max(read.min(200))).await?;
            if batch.is_empty() {
                return Ok(Page { items, next: None });
            }
            let unread = batch.iter().filter(|entry| entry.row.is_none());
            let rows = self.rows(unread.map(|entry| entry.key.clone()).collect()).await?;
            for entry in &batch {
                let cursor = |skip| Some(entry.cursor().skipping(skip));
                if read == MAX_READ.max(take * 2) || bytes > MAX_BYTES {
                    return Ok(Page { items, next: cursor(0) });
                }
                read += 1;
                let Some(row) = entry.row.as_deref().or(rows.get(&entry.key)) else { continue };
                let Some(item) = query.admit(row)? else { continue };
                let seen =
                    from.filter(|from| from.position == entry.position).map_or(0, |c| c.skip);
                let before = items.len();
                for (index, result) in results(entry, item).into_iter().enumerate().skip(seen) {
                    if items.len() == take {
                        return Ok(Page { items, next: cursor(index) });
                    }
                    items.push(result);
                }
                bytes += if items.len() > before { row.json.len() } else { 0 };
            }
        }
    }
}

impl Query {
    /// The item in `row`, unless it is to be left out.
    pub fn admit<I: Listed>(&self, row: &Row) -> Result<Option<I>> {
        match I::read(row) {
            Ok(item) => Ok(item.is_within(&self.scope).then_some(item)),
            Err(error) if self.is_strict => Err(error),
            Err(error) => {
                tracing::warn!(error = error.to_string(), "item left out of a list");
                Ok(None)
            }
        }
    }
}

/// Goes through things that the stack keeps for itself, reading as far as it is asked to.
pub struct Reader<T> {
    entries: Entries,
    convert: fn(IndexEntry) -> Result<T>,
}

impl<T> Reader<T> {
    pub(crate) fn new(entries: Entries, convert: fn(IndexEntry) -> Result<T>) -> Self {
        Reader { entries, convert }
    }

    /// For a query on the table itself.
    pub(crate) fn of_items(table: &Table, partitions: Partitions, expected: usize) -> Self
    where
        T: Item,
    {
        let decode = |entry: IndexEntry| entry.decode().map(Stored::into_value);
        Reader::new(Entries::read(table, &Query::internal(partitions), None, expected), decode)
    }

    pub async fn next(&mut self) -> Result<Option<T>> {
        self.entries.next().await?.map(self.convert).transpose()
    }

    pub async fn take(&mut self, count: usize) -> Result<Vec<T>> {
        self.entries.take(count).await?.into_iter().map(self.convert).collect()
    }
}
