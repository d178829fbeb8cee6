//! What the relay keeps in the table: outcomes that it could not publish, and how far it has got.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    id::{Hash, ItemKey},
    outcome::Outcome,
    page::Cursor,
    time::Time,
};

use crate::{
    Reader, Result, Stored,
    layout::{Partitions, Position},
    table::{Entries, Item, Query, Row, Table},
};

const SHARDS: u8 = 4;

/// An outcome that the topic did not take. It stays until the topic does.
impl Item for Outcome {
    fn key(&self) -> ItemKey {
        let shard = Hash::of(&[&self.id]).0[0] % SHARDS;
        ItemKey::new(format!("outbox#{shard}"), format!("{}{}", Position::at(self.at), self.id))
    }
}

/// Written by the scheduler on every run. Seeing it on the stream tells the relay where it is.
#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    pub first: Time,
    pub at: Time,
}

/// The last heartbeat that the relay saw.
#[derive(Serialize, Deserialize)]
pub(crate) struct RelayCheckpoint {
    pub seen: Time,
}

/// A stretch of time whose stream records may be lost, to be reported from the records themselves.
#[derive(Serialize, Deserialize)]
pub struct Rebuild {
    pub since: Time,
    pub until: Time,
    pub cursor: Option<Cursor>,
}

macro_rules! one_of_a_kind {
    ($($item:ident = $name:literal),*) => {$(
        impl $item {
            pub(crate) fn only_key() -> ItemKey {
                ItemKey::new("pulse", $name)
            }
        }

        impl Item for $item {
            fn key(&self) -> ItemKey {
                Self::only_key()
            }
        }
    )*};
}

one_of_a_kind!(Heartbeat = "beat", RelayCheckpoint = "relay", Rebuild = "rebuild");

pub struct OutboxStatus {
    pub heartbeat: Option<Heartbeat>,
    /// The last heartbeat that came through the stream.
    pub relayed: Option<Time>,
    pub oldest_parked: Option<Time>,
    pub rebuild: Option<Rebuild>,
}

#[derive(Clone)]
pub struct OutboxStore(pub(crate) Table);

impl OutboxStore {
    pub async fn park(&self, outcome: &Outcome) -> Result<()> {
        self.0.put(outcome).await
    }

    pub async fn unpark(&self, outcome: &Outcome) -> Result<()> {
        self.0.delete(&outcome.key()).await
    }

    /// Oldest first.
    pub fn parked(&self, expected: usize) -> Reader<Outcome> {
        Reader::of_items(&self.0, Partitions::shards("outbox", SHARDS), expected)
    }

    pub async fn last_heartbeat(&self) -> Result<Option<Heartbeat>> {
        Ok(self.0.get(&Heartbeat::only_key()).await?.map(Stored::into_value))
    }

    pub async fn write_heartbeat(&self) -> Result<()> {
        let at = self.0.now();
        let first = self.last_heartbeat().await?.map_or(at, |last| last.first);
        self.0.put(&Heartbeat { first, at }).await
    }

    /// The time of the last heartbeat that came through the stream.
    pub async fn last_relayed(&self) -> Result<Time> {
        let checkpoint = self.0.get::<RelayCheckpoint>(&RelayCheckpoint::only_key()).await?;
        Ok(checkpoint.map(|it| it.seen).unwrap_or_default())
    }

    pub async fn note_relayed(&self, heartbeat: Time) -> Result<()> {
        self.0.put(&RelayCheckpoint { seen: heartbeat }).await
    }

    pub async fn status(&self) -> Result<OutboxStatus> {
        fn take<T: Item>(rows: &HashMap<ItemKey, Row>, key: ItemKey) -> Result<Option<T>> {
            rows.get(&key).map(|row| row.decode().map(Stored::into_value)).transpose()
        }
        let keys = vec![Heartbeat::only_key(), RelayCheckpoint::only_key(), Rebuild::only_key()];
        let parked = Query::internal(Partitions::shards("outbox", SHARDS));
        let mut parked = Entries::read(&self.0, &parked, None, 1);
        let (rows, parked) = tokio::try_join!(self.0.rows(keys), parked.next())?;
        Ok(OutboxStatus {
            heartbeat: take(&rows, Heartbeat::only_key())?,
            relayed: take::<RelayCheckpoint>(&rows, RelayCheckpoint::only_key())?.map(|it| it.seen),
            oldest_parked: parked.map(|entry| entry.time()),
            rebuild: take(&rows, Rebuild::only_key())?,
        })
    }

    /// Has the scheduler report everything from `since` to now again, from the records themselves.
    pub async fn ask_for_rebuild(&self, since: Time) -> Result<()> {
        let until = self.0.now();
        let rebuild = self.0.get(&Rebuild::only_key()).await?;
        let mut rebuild =
            rebuild.unwrap_or_else(|| Stored::new(Rebuild { since, until, cursor: None }));
        let widen = |rebuild: &mut Rebuild| {
            if since < rebuild.since {
                rebuild.since = since;
                rebuild.cursor = None;
            }
            rebuild.until = until.max(rebuild.until);
        };
        self.0.change(&mut rebuild, widen).await
    }

    pub async fn rebuild(&self) -> Result<Option<Stored<Rebuild>>> {
        self.0.get(&Rebuild::only_key()).await
    }

    /// Moves it on to `next` or, without one, ends it. False if someone else has changed it.
    pub async fn advance_rebuild_if_unchanged(
        &self,
        rebuild: &mut Stored<Rebuild>,
        next: Option<Cursor>,
    ) -> Result<bool> {
        if next.is_none() {
            return self.0.commit([self.0.deleting(rebuild)]).await;
        }
        rebuild.cursor = next;
        Ok(self.0.save(rebuild).await?.won())
    }
}
