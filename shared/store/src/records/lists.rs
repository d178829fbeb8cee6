//! Finds events and messages, each by the narrowest list that holds them.

use indexmap::IndexSet;
use tocsin_domain::{
    event::EventMeta,
    filter::MessageFilter,
    id::{ItemKey, Partition},
    message::{InboxFolder, Message, Status},
    page::{Page, PageRequest},
    record::Record,
    scope::TenantScope,
    time::Time,
};

use crate::{
    AnyItem, ItemKind, Membership, Reader, RecordStore, Result, Stored,
    layout::List,
    table::{Entries, IndexEntry, Listed, Query, Row},
};

/// How many entries of a correlation's list are looked through for its events.
const MAX_CORRELATED: usize = 500;

/// Something that is listed under a recipient's name.
pub enum AboutRecipient {
    Record(Box<Stored<Record>>),
    Membership(Stored<Membership>),
}

impl Listed for AboutRecipient {
    fn read(row: &Row) -> Result<Self> {
        Ok(match ItemKind::of(&row.key) {
            Some(_) => AboutRecipient::Record(Box::new(row.decode()?)),
            None => AboutRecipient::Membership(row.decode()?),
        })
    }

    fn is_within(&self, scope: &TenantScope) -> bool {
        match self {
            AboutRecipient::Record(record) => record.is_within(scope),
            AboutRecipient::Membership(membership) => membership.is_within(scope),
        }
    }
}

fn query_for(filter: &MessageFilter) -> Query {
    let query = Query::within(&filter.scope);
    let in_order = |query: Query| if filter.oldest_first { query } else { query.newest_first() };
    match (&filter.event_id, &filter.recipient, filter.ended_unsent()) {
        (Some(id), None, _) => (query.partitions(ItemKind::Event.partitions(Partition::of(id))))
            .partitions(ItemKind::Message.partitions(Partition::of(id))),
        (_, Some(_), _) => {
            in_order(query.lists(filter.recipients().iter().flat_map(|to| List::all_to(to))))
        }
        (_, _, Some(status)) => {
            in_order(query.list(List::Ended(status))).between(filter.since, filter.until)
        }
        _ if filter.status == Some(Status::Pending) => query.list(List::Due),
        _ => in_order(query.list(List::Records)).between(filter.since, filter.until),
    }
}

impl RecordStore {
    pub async fn messages(
        &self,
        filter: &MessageFilter,
        request: PageRequest<'_>,
    ) -> Result<Page<Stored<Record>>> {
        self.matching(query_for(filter), request, |record| filter.matches(record)).await
    }

    /// The `wanted` ones among those that are due from `since` on, soonest first.
    pub async fn due_from(
        &self,
        scope: &TenantScope,
        since: Time,
        request: PageRequest<'_>,
        wanted: impl Fn(&Record) -> bool,
    ) -> Result<Page<Stored<Record>>> {
        self.matching(
            Query::within(scope).list(List::Due).between(Some(since), None),
            request,
            wanted,
        )
        .await
    }

    /// Newest first.
    pub async fn inbox(
        &self,
        tenant: &str,
        recipient: &str,
        folders: &[InboxFolder],
        request: PageRequest<'_>,
    ) -> Result<Page<Stored<Record>>> {
        let lists = folders.iter().map(|folder| List::Inbox(recipient, *folder));
        let query = Query::within(&TenantScope::one(tenant)).lists(lists).newest_first();
        let is_here = |message: &Message| {
            message.recipient() == recipient
                && message.folder().is_some_and(|it| folders.contains(&it))
        };
        self.matching(query, request, |record| record.message.as_ref().is_some_and(is_here)).await
    }

    async fn matching(
        &self,
        query: Query,
        request: PageRequest<'_>,
        wanted: impl Fn(&Record) -> bool,
    ) -> Result<Page<Stored<Record>>> {
        let results = |_: &_, item: AnyItem| item.into_record().filter(|record| wanted(record));
        self.0.page(query, request, results).await
    }

    /// Nothing is left out, since erasure must meet all of it.
    pub async fn about(
        &self,
        tenant: &str,
        name: &str,
        request: PageRequest<'_>,
    ) -> Result<Page<AboutRecipient>> {
        let query = Query::within(&TenantScope::one(tenant)).lists(List::all_about(name));
        self.0.page(query.strict(), request, |_, item| [item]).await
    }

    /// The ledgers of events with this id, which several sources or tenants may have used. Oldest
    /// first. None is left out, or a publisher would be told that their event never came.
    pub async fn ledgers(&self, scope: &TenantScope, event_id: &str) -> Result<Vec<Record>> {
        let ledgers = ItemKind::Event.partitions(Partition::of(event_id));
        let mut records =
            self.0.list_all::<Record>(Query::within(scope).partitions(ledgers).strict()).await?;
        records.retain(|record| record.event.id == event_id);
        records.sort_by_key(Record::created);
        Ok(records)
    }

    /// The ledgers of events that name `id` as their correlation or, if they name none, their cause.
    pub async fn correlated(&self, scope: &TenantScope, id: &str) -> Result<Vec<Record>> {
        let query = Query::within(scope).list(List::Correlated(id));
        let entries =
            Entries::read(&self.0, &query, None, MAX_CORRELATED).take(MAX_CORRELATED).await?;
        let keys = entries.into_iter().map(|entry| entry.key);
        self.ledgers_at(
            scope,
            keys.filter(|key| ItemKind::of(key) == Some(ItemKind::Event)).collect(),
        )
        .await
    }

    /// Those that exist of the first 100, oldest first.
    pub async fn ledgers_at(
        &self,
        scope: &TenantScope,
        keys: IndexSet<ItemKey>,
    ) -> Result<Vec<Record>> {
        let query = Query::within(scope);
        let mut records = Vec::new();
        for row in self.0.rows(keys.into_iter().take(100).collect()).await?.values() {
            records.extend(query.admit::<Stored<Record>>(row)?.map(Stored::into_value));
        }
        records.sort_by_key(Record::created);
        Ok(records)
    }

    /// The messages that are stored apart from the ledger of any event with this one's id.
    pub fn messages_beside(&self, event: &EventMeta, expected: usize) -> Reader<Stored<Record>> {
        let query = Query::internal(ItemKind::Message.partitions(Partition::of(&event.id)));
        Reader::new(Entries::read(&self.0, &query, None, expected), IndexEntry::decode)
    }
}
