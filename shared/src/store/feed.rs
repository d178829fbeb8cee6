//! Reads several partitions as one sorted sequence, fetching no more of each than the merge needs.

use std::{collections::VecDeque, sync::Arc};

use aws_sdk_dynamodb::types::AttributeValue::S;
use futures_util::FutureExt;
use futures_util::future::try_join_all;

use super::{Index, Key, Place, Result, Row, Table, failed_to, layout, row::Attributes};
use crate::clock::Time;

/// Partitions of the table or of one index.
#[derive(Clone)]
pub struct Feed {
    pub(super) index: Option<Index>,
    pub(super) partitions: Vec<String>,
    /// What every sort key begins with.
    pub(super) prefix: String,
    /// Entries with another tenant's tag are passed over.
    pub(super) tag: Option<String>,
}

impl Feed {
    /// The items whose sort key begins like `key`'s.
    pub(super) fn under(key: Key) -> Feed {
        Feed { index: None, partitions: vec![key.pk], prefix: key.sk, tag: None }
    }

    /// The items of the partitions `name#0`, `name#1` and so on.
    pub(super) fn shards(name: &str, count: u8) -> Feed {
        let partitions = (0..count).map(|shard| format!("{name}#{shard}")).collect();
        Feed { index: None, partitions, prefix: String::new(), tag: None }
    }
}

/// One entry of a feed.
#[derive(Clone)]
pub struct Hit {
    pub position: String,
    pub key: Key,
    /// There unless the hit came from an index.
    pub row: Option<Arc<Row>>,
}

impl Hit {
    pub fn time(&self) -> Time {
        Place::time_in(&self.position)
    }

    /// Stands for the tenant without naming it.
    pub fn tenant_tag(&self) -> &str {
        Place::tag_in(&self.position)
    }
}

/// What to read, and which way.
#[derive(Clone, Default)]
pub struct Walk {
    pub feeds: Vec<Feed>,
    /// Hits found some other way, to be merged in.
    pub extra: Vec<Hit>,
    pub backwards: bool,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Walk {
    pub fn forwards(feeds: impl IntoIterator<Item = Feed>) -> Walk {
        Walk { feeds: feeds.into_iter().collect(), ..Walk::default() }
    }

    pub fn newest_first(feeds: impl IntoIterator<Item = Feed>) -> Walk {
        Walk { backwards: true, ..Walk::forwards(feeds) }
    }

    /// Both ends are included.
    pub fn between(self, since: Option<Time>, until: Option<Time>) -> Walk {
        Walk { since, until, ..self }
    }
}

pub struct Reader<'a> {
    table: &'a Table,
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
    hits: VecDeque<Hit>,
    resume: Option<Attributes>,
    done: bool,
}

impl Table {
    /// Starts at position `from`, if given. `expected` is about how many hits will be read.
    pub fn read(&self, walk: Walk, from: Option<&str>, expected: usize) -> Reader<'_> {
        let range = |prefix: &str| {
            let mut low = walk.since.map_or(format!("{prefix}\u{1}"), Place::at);
            let mut high = format!("{}\u{10ffff}", walk.until.map_or(prefix.to_owned(), Place::at));
            match from {
                Some(from) if walk.backwards => high = high.min(from.to_owned()),
                Some(from) => low = low.max(from.to_owned()),
                None => {}
            }
            (low, high)
        };
        let mut shards = Vec::new();
        for feed in &walk.feeds {
            let (range, share) = (range(&feed.prefix), expected.div_ceil(feed.partitions.len()));
            shards.extend(feed.partitions.iter().map(|partition| Shard {
                index: feed.index,
                partition: partition.clone(),
                range: range.clone(),
                tag: feed.tag.clone(),
                page_size: share + share / 2 + 1,
                done: range.0 > range.1,
                ..Shard::default()
            }));
        }
        let (low, high) = range("");
        let mut extra = walk.extra;
        extra.retain(|hit| (&low..=&high).contains(&&hit.position));
        extra.sort_by(|a, b| a.position.cmp(&b.position));
        if walk.backwards {
            extra.reverse();
        }
        shards.push(Shard { hits: extra.into(), done: true, ..Shard::default() });
        Reader { table: self, backwards: walk.backwards, shards }
    }

    /// Every item of a feed on the table itself.
    pub async fn all(&self, feed: Feed) -> Result<Vec<Arc<Row>>> {
        let hits = self.read(Walk::forwards([feed]), None, 500).take(usize::MAX).await?;
        Ok(hits.into_iter().filter_map(|hit| hit.row).collect())
    }
}

impl Reader<'_> {
    pub async fn next(&mut self) -> Result<Option<Hit>> {
        let hungry = self.shards.iter_mut().filter(|shard| shard.hits.is_empty() && !shard.done);
        try_join_all(hungry.map(|shard| shard.refill(self.table, self.backwards))).await?;
        let filled = self.shards.iter_mut().filter(|shard| !shard.hits.is_empty());
        let best = filled.min_by(|a, b| {
            let order = a.hits[0].position.cmp(&b.hits[0].position);
            if self.backwards { order.reverse() } else { order }
        });
        Ok(best.and_then(|shard| shard.hits.pop_front()))
    }

    pub async fn take(&mut self, count: usize) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        while hits.len() < count
            && let Some(hit) = self.next().await?
        {
            hits.push(hit);
        }
        Ok(hits)
    }
}

impl Shard {
    async fn refill(&mut self, table: &Table, backwards: bool) -> Result<()> {
        let (hash_key, range_key) = self.index.map_or(("pk", "sk"), |i| (i.hash_key, i.range_key));
        while self.hits.is_empty() && !self.done {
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
                let is_ours = self.tag.as_ref().is_none_or(|tag| tag == Place::tag_in(&position));
                if is_ours && row.is_live(table.now()) {
                    let key = layout::target(&row.key);
                    let row = self.index.is_none().then(|| Arc::new(row));
                    self.hits.push_back(Hit { position, key, row });
                }
            }
        }
        Ok(())
    }
}
