//! Items whose kind only their key tells: on the stream, on the timeline, and in the due index.

use serde::Deserialize;
use tocsin_domain::{
    action::Action, dead_letter::DeadLetter, history::HistoryEntry, id::ItemKey, job::Job,
    record::Record, scope::TenantScope,
};

use crate::{
    Heartbeat, ItemKind, Result, Stored, Upload,
    table::{Item, Listed, Row},
};

pub enum AnyItem {
    Record(Box<Stored<Record>>),
    DeadLetter(Box<Stored<DeadLetter>>),
    Job(Box<Stored<Job>>),
    Upload(Stored<Upload>),
    Action(Action),
    Heartbeat(Heartbeat),
    Other,
}

impl AnyItem {
    pub fn history(&self) -> Vec<HistoryEntry<'_>> {
        match self {
            AnyItem::Record(record) => record.history(),
            AnyItem::DeadLetter(letter) => letter.history(),
            AnyItem::Action(action) => action.history(),
            _ => Vec::new(),
        }
    }

    pub fn into_record(self) -> Option<Stored<Record>> {
        match self {
            AnyItem::Record(record) => Some(*record),
            _ => None,
        }
    }
}

impl From<Stored<Record>> for AnyItem {
    fn from(record: Stored<Record>) -> Self {
        AnyItem::Record(Box::new(record))
    }
}

impl From<Stored<DeadLetter>> for AnyItem {
    fn from(letter: Stored<DeadLetter>) -> Self {
        AnyItem::DeadLetter(Box::new(letter))
    }
}

impl Listed for AnyItem {
    fn read(row: &Row) -> Result<Self> {
        Ok(match ItemKind::of(&row.key) {
            Some(ItemKind::Event | ItemKind::Message) => row.decode::<Record>()?.into(),
            Some(ItemKind::DeadLetter) => row.decode::<DeadLetter>()?.into(),
            Some(ItemKind::Job) => AnyItem::Job(Box::new(row.decode()?)),
            Some(ItemKind::Upload) => AnyItem::Upload(row.decode()?),
            Some(ItemKind::Action) => AnyItem::Action(row.decode::<Action>()?.into_value()),
            None if row.key == Heartbeat::only_key() => {
                AnyItem::Heartbeat(row.decode::<Heartbeat>()?.into_value())
            }
            _ => AnyItem::Other,
        })
    }

    fn is_within(&self, scope: &TenantScope) -> bool {
        scope.covers(match self {
            AnyItem::Record(record) => record.tenant(),
            AnyItem::DeadLetter(letter) => letter.tenant(),
            AnyItem::Job(job) => job.tenant.as_deref(),
            AnyItem::Action(action) => action.tenant.as_deref(),
            _ => None,
        })
    }
}

/// An item as a write left it, read from DynamoDB's JSON as the stream delivers it.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct StreamImage(Row);

impl StreamImage {
    pub fn key(&self) -> &ItemKey {
        &self.0.key
    }

    /// How many entries its history had before this write.
    pub fn earlier_entries(&self) -> usize {
        self.0.known
    }

    /// What the stream's filter in the template lets through.
    pub fn is_for_relay(&self) -> bool {
        use ItemKind::*;
        matches!(ItemKind::of(self.key()), Some(Event | Message | DeadLetter | Job))
            || *self.key() == Heartbeat::only_key()
    }

    pub fn decode(&self) -> Result<AnyItem> {
        AnyItem::read(&self.0)
    }
}
