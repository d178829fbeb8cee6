//! Everything by when it happened: records, dead letters, and what operators did.

use std::{sync::Arc, time::Duration};

use tocsin_domain::{
    action::Action,
    filter::AuditFilter,
    history::HistoryEntry,
    id::{ItemKey, Partition},
    page::{Cursor, Page, PageRequest},
    record::Ledger,
    scope::TenantScope,
    time::{DAY, HOUR, Time},
};

use crate::{
    AnyItem, ItemKind, RecordStore, Result,
    layout::{IndexKeys, List, Position},
    table::{IndexEntry, Item, Listed, Query, Row, Table},
};

/// The audit trail of an event with more messages is paged from the timeline, not read whole.
const MAX_GATHERED: usize = 500;

impl Item for Action {
    fn key(&self) -> ItemKey {
        ItemKind::Action.alone(format!("{:016x}", self.id))
    }

    fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// A yearly audit must still find it.
    fn expires(&self, retention: Duration) -> Option<Time> {
        Some(self.at + retention.max(DAY * 400))
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        List::Actions.index_keys(&Position::new(self.at, self.tenant.as_deref(), &self.key()))
    }

    fn history(&self) -> Vec<HistoryEntry<'_>> {
        Action::history(self)
    }
}

/// An item that may not be readable, for a reader that must account for each.
struct Found(ItemKey, Result<AnyItem>);

impl Listed for Found {
    fn read(row: &Row) -> Result<Self> {
        Ok(Found(row.key.clone(), AnyItem::read(row)))
    }

    fn is_within(&self, scope: &TenantScope) -> bool {
        *scope == TenantScope::All
    }
}

/// `None` for a message's own record, which is passed over unread.
struct Input(Option<AnyItem>);

impl Listed for Input {
    fn read(row: &Row) -> Result<Self> {
        let is_message = ItemKind::of(&row.key) == Some(ItemKind::Message);
        (!is_message).then(|| AnyItem::read(row)).transpose().map(Input)
    }

    fn is_within(&self, scope: &TenantScope) -> bool {
        self.0.as_ref().is_some_and(|item| item.is_within(scope))
    }
}

#[derive(Clone)]
pub struct TimelineStore(pub(crate) Table);

impl TimelineStore {
    pub async fn record_action(&self, action: &Action) -> Result<()> {
        self.0.put(action).await
    }

    /// Records and dead letters by when they were made, oldest first, each with the cursor that
    /// leads to it. Nothing is left out, since what is archived from this list may then be purged.
    pub async fn created(
        &self,
        scope: &TenantScope,
        (since, until): (Option<Time>, Option<Time>),
        request: PageRequest<'_>,
    ) -> Result<Page<(Cursor, AnyItem)>> {
        let query = Query::within(scope).list(List::Records).between(since, until).strict();
        self.0.page(query, request, |entry, item| [(entry.cursor(), item)]).await
    }

    /// The `wanted` ones among the ledgers and dead letters up to `until`, oldest first.
    pub async fn inputs(
        &self,
        scope: &TenantScope,
        until: Time,
        request: PageRequest<'_>,
        wanted: impl Fn(&AnyItem) -> bool,
    ) -> Result<Page<AnyItem>> {
        let query = Query::within(scope).list(List::Records).between(None, Some(until)).strict();
        self.0.page(query, request, |_, Input(item)| item.filter(&wanted)).await
    }

    /// Each moment at which something happened to a record or dead letter of any tenant.
    pub async fn moments(
        &self,
        since: Time,
        until: Time,
        request: PageRequest<'_>,
    ) -> Result<Page<(Time, ItemKey, Result<AnyItem>)>> {
        let query = Query::within(&TenantScope::All).lists([List::Records, List::Marks]);
        let moment = |entry: &IndexEntry, Found(key, item)| [(entry.time(), key, item)];
        self.0.page(query.between(Some(since), Some(until)), request, moment).await
    }

    /// History entries, newest first, each as `describe` makes it.
    pub async fn audit<T>(
        &self,
        filter: &AuditFilter,
        request: PageRequest<'_>,
        describe: impl Fn(&HistoryEntry) -> T,
    ) -> Result<Page<T>> {
        let described = |moment: &IndexEntry, item: AnyItem| {
            let history = item.history();
            let then = history.iter().rev().filter(|entry| entry.at == moment.time());
            then.filter(|entry| filter.matches(entry)).map(&describe).collect::<Vec<_>>()
        };
        self.0.page(self.audit_query(filter).await?, request, described).await
    }

    async fn audit_query(&self, filter: &AuditFilter) -> Result<Query> {
        let records = RecordStore(self.0.clone());
        let mut query = Query::within(&filter.scope).newest_first();
        let everything = [List::Records, List::Marks];
        if let Some(id) = filter.message_id {
            let record = records.find_message(&filter.scope, id).await?;
            return Ok(query.entries(
                record.iter().flat_map(|it| entries_for(&it.history(), &it.key(), None)),
            ));
        }
        let Some(id) = filter.event_id.as_ref().or(filter.correlation_id.as_ref()) else {
            let lists = everything.into_iter().filter(|_| !filter.only_actions);
            return Ok(query.lists(lists).list(List::Actions));
        };

        let ledgers = records.ledgers(&filter.scope, id).await?;
        let is_large = |ledger: &Ledger| ledger.messages + ledger.group_messages > MAX_GATHERED;
        if ledgers.iter().filter_map(|record| record.ledger.as_ref()).any(is_large) {
            let since = ledgers.first().map(|first| first.created() - HOUR);
            return Ok(query.lists(everything).between(since, None));
        }
        // An event that names no correlation id is correlated by its own id.
        let is_by_event = filter.event_id.is_some();
        for kind in [ItemKind::Event, ItemKind::Message, ItemKind::DeadLetter] {
            for row in self.0.all(kind.partitions(Partition::of(id))).await? {
                let Some(item) = query.admit::<AnyItem>(&row)? else { continue };
                let history = item.history();
                let is_indexed = history[0].event.is_some_and(|event| event.correlation.is_some());
                if is_by_event || !is_indexed {
                    query = query.entries(entries_for(&history, &row.key, Some(&row)));
                }
            }
        }
        Ok(query.lists((!is_by_event).then_some(List::Correlated(id))))
    }
}

/// The entries that the timeline has for a record with this history.
fn entries_for(history: &[HistoryEntry], key: &ItemKey, row: Option<&Arc<Row>>) -> Vec<IndexEntry> {
    let entry = |moment: &[HistoryEntry]| {
        let position = Position::new(moment[0].at, moment[0].tenant(), key).text;
        IndexEntry { position, key: key.clone(), row: row.cloned() }
    };
    history.chunk_by(|a, b| a.at == b.at).map(entry).collect()
}
