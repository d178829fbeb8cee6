//! The work that is waiting for a worker, in all tenants.

use tocsin_domain::{
    event::EventMeta, id::ItemKey, record::Record, scope::TenantScope, time::Time,
};

use crate::{
    AnyItem, Reader, Result, Stored, Upload,
    blobs::Blobs,
    layout::{List, Position},
    table::{Entries, IndexEntry, Listed, Query, Table},
};

#[derive(Clone, Copy)]
pub enum DueList {
    /// Messages, fan-outs and jobs.
    Work,
    /// What cannot simply expire, because other items depend on it.
    Expiring,
}

pub struct DueEntry {
    pub key: ItemKey,
    pub due: Time,
    /// A short hash of its tenant.
    pub tenant_tag: String,
}

/// A record that the scheduler would call a worker to. It may be one that cannot be decoded.
pub struct Overdue {
    pub key: ItemKey,
    pub event: Option<EventMeta>,
    token: String,
}

impl Overdue {
    /// Differs with each write of the record.
    pub fn version(&self) -> &str {
        &self.token
    }
}

#[derive(Clone)]
pub struct DueStore(pub(crate) Table);

impl DueStore {
    /// What a hint names.
    pub async fn item(&self, key: &ItemKey) -> Result<Option<AnyItem>> {
        self.0.row(key).await?.map(|row| AnyItem::read(&row)).transpose()
    }

    /// Soonest first.
    pub fn entries(
        &self,
        lists: &[DueList],
        until: Option<Time>,
        expected: usize,
    ) -> Reader<DueEntry> {
        let lists = lists.iter().map(|list| match list {
            DueList::Work => List::Due,
            DueList::Expiring => List::Expiring,
        });
        let query = Query::within(&TenantScope::All).lists(lists).between(None, until);
        let convert = |entry: IndexEntry| {
            let tenant_tag = Position::tag_in(&entry.position).to_owned();
            Ok(DueEntry { due: entry.time(), tenant_tag, key: entry.key })
        };
        Reader::new(Entries::read(&self.0, &query, None, expected), convert)
    }

    pub async fn earliest(&self, lists: &[DueList]) -> Result<Option<Time>> {
        Ok(self.entries(lists, None, 1).next().await?.map(|entry| entry.due))
    }

    pub async fn overdue(&self, key: &ItemKey) -> Result<Option<Overdue>> {
        let is_due = |(partition, position): &(String, String)| {
            (List::Due.holds(partition) || List::Expiring.holds(partition))
                && Position::time_in(position) <= self.0.now()
        };
        let row = self.0.row(key).await?.filter(|row| row.state.as_ref().is_some_and(is_due));
        Ok(row.map(|row| Overdue {
            event: row.decode::<Record>().ok().map(|record| record.into_value().event),
            key: row.key,
            token: row.token,
        }))
    }

    /// Takes a record out of the state index, so that nothing calls a worker to it.
    pub async fn quarantine_if_unchanged(&self, overdue: &Overdue) -> Result<()> {
        let request = self.0.client.update_item().update_expression("REMOVE s, u");
        self.0.update_if_unchanged(request, &overdue.key, &overdue.token).await
    }

    /// Once its time has come, deletes the note, and its chunks too unless their owner names them.
    pub async fn expire_upload(&self, upload: Stored<Upload>) -> Result<()> {
        Blobs(&self.0).expire_upload(upload).await
    }
}
