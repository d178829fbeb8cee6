//! Deltas that are waiting to be folded.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    counts::{CountDeltas, CountLabel},
    id::ItemKey,
};

use crate::{
    layout::{Partitions, Position},
    table::Item,
};

const SHARDS: u8 = 4;

/// The most deltas in one batch. With the longest names, that many groups still fit in an item.
const MAX_IDS: usize = 4000;
const MAX_GROUPS: usize = 200;

/// The ids of deltas, by label.
pub(super) type Groups = Vec<(CountLabel, Vec<u64>)>;

#[derive(Serialize, Deserialize)]
pub(crate) struct CounterBatch {
    id: u64,
    pub(super) groups: Groups,
}

impl CounterBatch {
    /// Oldest deltas first.
    pub(super) fn partitions() -> Partitions {
        Partitions::shards("slip", SHARDS)
    }
}

impl Item for CounterBatch {
    fn key(&self) -> ItemKey {
        let minute =
            Position::at(self.groups.first().map(|(label, _)| label.minute).unwrap_or_default());
        ItemKey::new(
            format!("slip#{}", self.id % u64::from(SHARDS)),
            format!("{minute}{:x}", self.id),
        )
    }
}

pub(crate) fn batches_of(deltas: CountDeltas) -> Vec<CounterBatch> {
    let batch = |groups| CounterBatch { id: fastrand::u64(..), groups };
    runs_of(deltas, MAX_GROUPS).into_iter().map(batch).collect()
}

/// In order of label, cut so that no run has too many groups or ids.
pub(super) fn runs_of(deltas: CountDeltas, max_groups: usize) -> Vec<Groups> {
    let mut runs: Vec<Groups> = Vec::new();
    let mut size = 0;
    for (label, ids) in deltas.0 {
        for ids in ids.chunks(MAX_IDS) {
            if runs.last().is_none_or(|run| run.len() == max_groups || size + ids.len() > MAX_IDS) {
                runs.push(Vec::new());
                size = 0;
            }
            size += ids.len();
            runs.last_mut().expect("just made sure").push((label.clone(), ids.to_vec()));
        }
    }
    runs
}
