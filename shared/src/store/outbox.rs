//! What the relay keeps in the table: outcomes it could not publish, and how far it has got.

use serde::{Deserialize, Serialize};

use super::{Cursor, Feed, Item, Key, Kind, Place, Result, Row, Stored, Table};
use crate::{clock::Time, id::Digest, outcome::Outcome};

const SHARDS: u8 = 4;

/// An outcome that the topic did not take. It stays until the topic does.
#[derive(Serialize, Deserialize)]
pub struct Parked(pub Outcome);

impl Parked {
    /// Oldest first.
    pub fn feed() -> Feed {
        Feed::shards("outbox", SHARDS)
    }
}

impl Item for Parked {
    fn key(&self) -> Key {
        let shard = Digest::of(&[&self.0.id]).0[0] % SHARDS;
        Key::new(format!("outbox#{shard}"), format!("{}{}", Place::at(self.0.at), self.0.id))
    }
}

/// Written by the scheduler on every run. Seeing it on the stream tells the relay where it is.
#[derive(Serialize, Deserialize)]
pub struct Beat {
    pub first: Time,
    pub at: Time,
}

/// The last beat that the relay saw.
#[derive(Serialize, Deserialize)]
pub struct RelayMark {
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
            pub fn only_key() -> Key {
                Key::new("pulse", $name)
            }
        }

        impl Item for $item {
            fn key(&self) -> Key {
                Self::only_key()
            }
        }
    )*};
}

one_of_a_kind!(Beat = "beat", RelayMark = "relay", Rebuild = "rebuild");

impl Row {
    /// What the stream's filter in the template lets through.
    pub fn is_for_relay(&self) -> bool {
        matches!(
            Kind::of(&self.key),
            Some(Kind::Event | Kind::Message | Kind::DeadLetter | Kind::Job)
        ) || self.key == Beat::only_key()
    }
}

impl Table {
    /// The time of the last beat that came through the stream.
    pub async fn last_relayed(&self) -> Result<Time> {
        let mark = self.get::<RelayMark>(&RelayMark::only_key()).await?;
        Ok(mark.map(|mark| mark.seen).unwrap_or_default())
    }

    /// Has the scheduler report everything from `since` to now again, from the records themselves.
    pub async fn ask_for_rebuild(&self, since: Time) -> Result<()> {
        let until = self.now();
        let rebuild = self.get(&Rebuild::only_key()).await?;
        let mut rebuild =
            rebuild.unwrap_or_else(|| Stored::new(Rebuild { since, until, cursor: None }));
        let widen = |rebuild: &mut Rebuild| {
            if since < rebuild.since {
                (rebuild.since, rebuild.cursor) = (since, None);
            }
            rebuild.until = until.max(rebuild.until);
            true
        };
        self.update(&mut rebuild, widen).await
    }
}
