//! Finds events, messages and audit entries, each by the narrowest list that holds them.

use super::Pipeline;
use crate::{
    action::Action,
    dead_letter::DeadLetter,
    event::{Head, Record},
    filter::{MessageFilter, sees},
    id::{MessageId, Partition},
    message::Status,
    store::{Cursor, Hit, Item, Kind, List, Page, Place, Result, Row, Stored, Walk},
    trail::{Happening, What},
};

/// The audit trail of an event with more messages is paged from the timeline, not read whole.
const MAX_GATHERED: usize = 500;

impl MessageFilter {
    fn walk(&self) -> Walk {
        let tenant = self.tenant.as_deref();
        let newest = |list: List| Walk {
            backwards: !self.oldest_first,
            ..Walk::forwards([list.feed(tenant)])
        };
        match (&self.event_id, &self.recipient, self.ended_unsent()) {
            (Some(id), None, _) => Walk::forwards(
                [Kind::Event, Kind::Message].map(|kind| kind.feed(Partition::of(id))),
            ),
            (_, Some(_), _) => {
                let names = self.recipients();
                let feeds = names
                    .iter()
                    .flat_map(|to| List::all_to(to))
                    .map(|list| list.feed(tenant))
                    .collect();
                Walk { feeds, ..newest(List::Records) }
            }
            (_, _, Some(status)) => newest(List::Ended(status)).between(self.since, self.until),
            _ if self.status == Some(Status::Pending) => Walk::forwards([List::Due.feed(tenant)]),
            _ => newest(List::Records).between(self.since, self.until),
        }
    }
}

#[derive(Clone, Default)]
pub struct AuditFilter {
    pub tenant: Option<String>,
    pub event_id: Option<String>,
    pub correlation_id: Option<String>,
    pub message_id: Option<MessageId>,
    /// Only what operators asked for, and of that only what this key did.
    pub only_actions: bool,
    pub by: Option<String>,
}

impl AuditFilter {
    fn matches(&self, happening: &Happening) -> bool {
        let field = |wanted: &Option<String>, of: fn(&Head) -> &str| {
            wanted.as_deref().is_none_or(|wanted| happening.event.map(of) == Some(wanted))
        };
        let message = happening.message().map(|message| message.intent.id);
        sees(self.tenant.as_deref(), happening.tenant())
            && (self.by.is_none() || self.by.as_deref() == happening.tell().by)
            && (!self.only_actions || matches!(happening.what, What::Acted(_)))
            && field(&self.event_id, |event| &event.id)
            && field(&self.correlation_id, Head::correlation_id)
            && self.message_id.is_none_or(|wanted| message == Some(wanted))
    }
}

impl Pipeline {
    pub async fn messages(
        &self,
        filter: &MessageFilter,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<Stored<Record>>> {
        let matching =
            |_: &Hit, row: &Row| Ok(row.record()?.filter(|record| filter.matches(record)));
        self.table.page(filter.walk(), from, take, matching).await
    }

    /// The ledgers of events with this id, which several sources or tenants may have used.
    pub async fn ledgers(&self, event_id: &str, tenant: Option<&str>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for row in self.table.all(Kind::Event.feed(Partition::of(event_id))).await? {
            records.push(row.decode::<Record>()?.into_value());
        }
        records.retain(|r| r.event.id == event_id && tenant.is_none_or(|t| r.event.tenant == t));
        records.sort_by_key(Record::created);
        Ok(records)
    }

    /// Happenings, newest first, each as `describe` makes it.
    pub async fn audit<T>(
        &self,
        filter: &AuditFilter,
        from: Option<&Cursor>,
        take: usize,
        describe: impl Fn(&Happening) -> T,
    ) -> Result<Page<T>> {
        let entries = |hit: &Hit, row: &Row| {
            with_trail(row, |trail| {
                let now = trail.iter().rev().filter(|happening| happening.at == hit.time());
                now.filter(|happening| filter.matches(happening)).map(&describe).collect::<Vec<_>>()
            })
        };
        self.table.page(self.audit_walk(filter).await?, from, take, entries).await
    }

    async fn audit_walk(&self, filter: &AuditFilter) -> Result<Walk> {
        let tenant = filter.tenant.as_deref();
        let mut walk = Walk::newest_first([]);
        let everything = vec![List::Records.feed(tenant), List::Marks.feed(tenant)];
        if let Some(id) = filter.message_id {
            if let Some(record) = self.table.find_message(id).await? {
                walk.extra = moments(&record.trail(), &record.key(), None);
            }
        } else if let Some(id) = filter.event_id.as_ref().or(filter.correlation_id.as_ref()) {
            let ledgers = self.ledgers(id, tenant).await?;
            if ledgers
                .iter()
                .filter_map(|r| r.ledger.as_ref())
                .any(|l| l.messages + l.group_messages > MAX_GATHERED)
            {
                let since = ledgers.first().map(|first| first.created() - crate::clock::HOUR);
                return Ok(Walk { feeds: everything, ..walk }.between(since, None));
            }
            // An event that names no correlation id is correlated by its own id.
            let is_by_event = filter.event_id.is_some();
            for kind in [Kind::Event, Kind::Message, Kind::DeadLetter] {
                for row in self.table.all(kind.feed(Partition::of(id))).await? {
                    walk.extra.extend(with_trail(&row, |trail| {
                        let is_indexed = trail[0].event.is_some_and(|e| e.correlation.is_some());
                        let trail = if is_indexed && !is_by_event { &[] } else { trail };
                        moments(trail, &row.key, Some(&row))
                    })?);
                }
            }
            walk.feeds.extend((!is_by_event).then(|| List::Correlated(id).feed(tenant)));
        } else {
            walk.feeds = if filter.only_actions { Vec::new() } else { everything };
            walk.feeds.push(List::Actions.feed(tenant));
        }
        Ok(walk)
    }
}

pub(super) fn with_trail<T>(row: &Row, read: impl FnOnce(&[Happening]) -> T) -> Result<T> {
    match Kind::of(&row.key) {
        Some(Kind::DeadLetter) => Ok(read(&row.decode::<DeadLetter>()?.trail())),
        Some(Kind::Action) => Ok(read(&row.decode::<Action>()?.trail())),
        _ => Ok(read(&row.decode::<Record>()?.trail())),
    }
}

/// The hits that the timeline has for a record with this trail.
fn moments(
    trail: &[Happening],
    key: &crate::store::Key,
    row: Option<&std::sync::Arc<Row>>,
) -> Vec<Hit> {
    let hit = |moment: &[Happening]| {
        let position = Place::new(moment[0].at, moment[0].tenant(), key).position;
        Hit { position, key: key.clone(), row: row.cloned() }
    };
    trail.chunk_by(|a, b| a.at == b.at).map(hit).collect()
}
