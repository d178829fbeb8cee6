//! Reads several partitions as one sorted sequence, fetching no more of each than the merge needs.

use std::{collections::VecDeque, sync::Arc};

use aws_sdk_dynamodb::types::AttributeValue::S;
use futures_util::{FutureExt, future::try_join_all};
use tocsin_domain::{id::ItemKey, page::Cursor, scope::TenantScope, time::Time};

use super::{Attributes, Item, Row, Table};
use crate::{
    Index, Result, StoreError, Stored,
    error::failed_to,
    layout::{List, Partitions, Position, marked_key},
};

#[derive(Clone)]
pub(crate) struct IndexEntry {
    pub position: String,
    pub key: ItemKey,
    /// There if the entry came from the table itself, and not from an index.
    pub row: Option<Arc<Row>>,
}

impl IndexEntry {
    pub fn time(&self) -> Time {
        Position::time_in(&self.position)
    }

    /// Of an entry from the table itself.
    pub fn decode<T: Item>(self) -> Result<Stored<T>> {
        self.row.ok_or(StoreError::Missing(self.key))?.decode()
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { position: self.position.clone(), skip: 0 }
    }
}

/// What to read, for whom, and which way.
#[derive(Clone)]
pub(crate) struct Query {
    pub(super) scope: TenantScope,
    /// Whether an item that cannot be decoded fails the read. If not, it is logged and left out.
    pub(super) is_strict: bool,
    partitions: Vec<Partitions>,
    /// Entries found some other way, to be merged in.
    extra: Vec<IndexEntry>,
    backwards: bool,
    since: Option<Time>,
    until: Option<Time>,
}

impl Query {
    /// Oldest first.
    pub fn within(scope: &TenantScope) -> Query {
        Query {
            scope: scope.clone(),
            is_strict: false,
            partitions: Vec::new(),
            extra: Vec::new(),
            backwards: false,
            since: None,
            until: None,
        }
    }

    /// For the stack's own bookkeeping, which no tenant sees and none of which may be left out.
    pub fn internal(partitions: Partitions) -> Query {
        Query::within(&TenantScope::All).partitions(partitions).strict()
    }

    pub fn list(self, list: List) -> Query {
        let partitions = list.partitions(&self.scope);
        self.partitions(partitions)
    }

    pub fn lists<'a>(self, lists: impl IntoIterator<Item = List<'a>>) -> Query {
        lists.into_iter().fold(self, Query::list)
    }

    pub fn partitions(mut self, partitions: Partitions) -> Query {
        self.partitions.push(partitions);
        self
    }

    pub fn entries(mut self, entries: impl IntoIterator<Item = IndexEntry>) -> Query {
        self.extra.extend(entries);
        self
    }

    pub fn newest_first(self) -> Query {
        Query { backwards: true, ..self }
    }

    /// Both ends are included.
    pub fn between(self, since: Option<Time>, until: Option<Time>) -> Query {
        Query { since, until, ..self }
    }

    pub fn strict(self) -> Query {
        Query { is_strict: true, ..self }
    }
}

/// A query's entries, in order.
pub(crate) struct Entries {
    table: Table,
    backwards: bool,
    shards: Vec<Shard>,
}

#[derive(Default)]
struct Shard {
    index: Option<Index>,
    partition: String,
    range: (String, String),
    tag: Option<String>,
    page_size: usize,
    entries: VecDeque<IndexEntry>,
    resume: Option<Attributes>,
    done: bool,
}

impl Entries {
    /// Starts at position `from`, if given. `expected` is about how many entries will be read.
    pub fn read(table: &Table, query: &Query, from: Option<&str>, expected: usize) -> Self {
        let range = |prefix: &str| {
            let mut low = query.since.map_or(format!("{prefix}\u{1}"), Position::at);
            let mut high =
                format!("{}\u{10ffff}", query.until.map_or(prefix.to_owned(), Position::at));
            match from {
                Some(from) if query.backwards => high = high.min(from.to_owned()),
                Some(from) => low = low.max(from.to_owned()),
                None => {}
            }
            (low, high)
        };
        let mut shards = Vec::new();
        for partitions in &query.partitions {
            let (range, share) =
                (range(&partitions.prefix), expected.div_ceil(partitions.names.len()));
            shards.extend(partitions.names.iter().map(|partition| Shard {
                index: partitions.index,
                partition: partition.clone(),
                range: range.clone(),
                tag: partitions.tag.clone(),
                page_size: share + share / 2 + 1,
                done: range.0 > range.1,
                ..Shard::default()
            }));
        }
        let (low, high) = range("");
        let mut extra = query.extra.clone();
        extra.retain(|entry| (&low..=&high).contains(&&entry.position));
        extra.sort_by(|a, b| a.position.cmp(&b.position));
        if query.backwards {
            extra.reverse();
        }
        shards.push(Shard { entries: extra.into(), done: true, ..Shard::default() });
        Entries { table: table.clone(), backwards: query.backwards, shards }
    }

    pub async fn next(&mut self) -> Result<Option<IndexEntry>> {
        let hungry = self.shards.iter_mut().filter(|shard| shard.entries.is_empty() && !shard.done);
        try_join_all(hungry.map(|shard| shard.refill(&self.table, self.backwards))).await?;
        let filled = self.shards.iter_mut().filter(|shard| !shard.entries.is_empty());
        let best = filled.min_by(|a, b| {
            let order = a.entries[0].position.cmp(&b.entries[0].position);
            if self.backwards { order.reverse() } else { order }
        });
        Ok(best.and_then(|shard| shard.entries.pop_front()))
    }

    pub async fn take(&mut self, count: usize) -> Result<Vec<IndexEntry>> {
        let mut entries = Vec::new();
        while entries.len() < count
            && let Some(entry) = self.next().await?
        {
            entries.push(entry);
        }
        Ok(entries)
    }
}

impl Shard {
    async fn refill(&mut self, table: &Table, backwards: bool) -> Result<()> {
        let (hash_key, range_key) = self.index.map_or(("pk", "sk"), |i| (i.hash_key, i.range_key));
        while self.entries.is_empty() && !self.done {
            let request = (table.client.query().table_name(&table.name))
                .set_index_name(self.index.map(|index| index.name.to_owned()))
                .consistent_read(self.index.is_none())
                .key_condition_expression(format!(
                    "{hash_key} = :partition AND {range_key} BETWEEN :low AND :high"
                ))
                .expression_attribute_values(":partition", S(self.partition.clone()))
                .expression_attribute_values(":low", S(self.range.0.clone()))
                .expression_attribute_values(":high", S(self.range.1.clone()))
                .scan_index_forward(!backwards)
                .limit(self.page_size.min(5000) as i32)
                .set_exclusive_start_key(self.resume.take());
            let page = request.send().boxed().await.map_err(failed_to("list items"))?;
            self.done = page.last_evaluated_key.is_none();
            self.resume = page.last_evaluated_key;
            self.page_size = self.page_size.saturating_mul(2);

            for item in page.items.unwrap_or_default() {
                let position = item.get(range_key).and_then(|value| value.as_s().ok());
                let position = position.cloned().unwrap_or_default();
                let row = Row::from(item);
                let is_ours =
                    self.tag.as_ref().is_none_or(|tag| tag == Position::tag_in(&position));
                if is_ours && row.is_live(table.now()) {
                    let key = marked_key(&row.key);
                    let row = self.index.is_none().then(|| Arc::new(row));
                    self.entries.push_back(IndexEntry { position, key, row });
                }
            }
        }
        Ok(())
    }
}
