//! A record stands on the timeline only for the moment it was made. Marks stand for the later ones.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tocsin_domain::{history::HistoryEntry, id::ItemKey, time::Time};

use super::Item;
use crate::{
    ItemKind, Stored,
    layout::{IndexKeys, List, Position, on_timeline},
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Mark {
    target: ItemKey,
    at: Time,
    tenant: Option<String>,
    correlation: Option<String>,
}

impl Item for Mark {
    fn key(&self) -> ItemKey {
        ItemKind::Mark.beside(&self.target, Position::at(self.at))
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        Some(self.at + retention)
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        let position = Position::new(self.at, self.tenant.as_deref(), &self.target);
        on_timeline(List::Marks, &position, self.correlation.as_deref())
    }
}

/// The marks that the next write of `item` needs. They go first: one with nothing behind it is
/// harmless.
pub(super) fn new_marks<T: Item>(item: &Stored<T>) -> Vec<Mark> {
    let history = item.history();
    let pairs = history.windows(2).skip(item.known.saturating_sub(1));
    let mark = |entry: &HistoryEntry| Mark {
        target: item.key(),
        at: entry.at,
        tenant: entry.tenant().map(str::to_owned),
        correlation: entry.event.and_then(|event| event.correlation.clone()),
    };
    pairs.filter(|pair| pair[0].at != pair[1].at).map(|pair| mark(&pair[1])).collect()
}
