//! Folds counter batches into cells.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tocsin_domain::{
    counts::{CountDeltas, CountLabel, CounterCell, Counts},
    id::ItemKey,
    time::{DAY, Time},
};

use super::{
    KnownTenant,
    batch::{CounterBatch, Groups, runs_of},
};
use crate::{
    CounterStore, Result, Stored,
    table::{Entries, IndexEntry, Item, Query},
};

const BATCHES_AT_ONCE: usize = 500;

/// A group touches four cells, and a transaction holds 100 items.
const GROUPS_AT_ONCE: usize = 24;

/// The ids that one transaction counted. Taking the next page number is what excludes a rival.
#[derive(Serialize, Deserialize)]
pub(crate) struct Seen {
    minute: Time,
    page: usize,
    ids: Vec<u64>,
}

impl Item for Seen {
    fn key(&self) -> ItemKey {
        ItemKey::new(format!("seen#{}#{}", self.minute.seconds(), self.page), "seen")
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        Some(self.minute + retention + DAY)
    }
}

#[derive(Default)]
struct Minute {
    ids: HashSet<u64>,
    pages: usize,
}

impl CounterStore {
    /// Counts what the relay has reported, and returns what that added. Safe to run at any time, and
    /// beside itself.
    pub async fn fold(&self, until: Time) -> Result<Counts> {
        let mut added = Counts::default();
        let mut batches = Entries::read(
            &self.0,
            &Query::internal(CounterBatch::partitions()),
            None,
            BATCHES_AT_ONCE,
        );
        let mut minutes = BTreeMap::new();
        while self.0.now() < until {
            let entries = batches.take(BATCHES_AT_ONCE).await?;
            let Some(oldest) = entries.first() else { break };
            minutes = minutes.split_off(&oldest.time());

            let mut deltas = BTreeMap::<Time, CountDeltas>::new();
            for row in entries.iter().filter_map(|entry| entry.row.as_ref()) {
                for (label, ids) in row.decode::<CounterBatch>()?.into_value().groups {
                    deltas.entry(label.minute).or_default().0.entry(label).or_default().extend(ids);
                }
            }
            // Older than this, a delta can no longer be told from one that was counted.
            for (minute, deltas) in deltas.split_off(&(self.0.now() - self.0.retention)) {
                if !self
                    .fold_minute(minute, minutes.entry(minute).or_default(), deltas, &mut added)
                    .await?
                {
                    return Ok(added);
                }
            }
            let delete = |entry: IndexEntry| async move { self.0.delete(&entry.key).await };
            stream::iter(entries).map(delete).buffer_unordered(25).try_collect::<()>().await?;
        }
        Ok(added)
    }

    /// False if another fold got in the way, in which case that one will finish the job.
    async fn fold_minute(
        &self,
        minute: Time,
        seen: &mut Minute,
        mut deltas: CountDeltas,
        added: &mut Counts,
    ) -> Result<bool> {
        let page = |page| Seen { minute, page, ids: Vec::new() };
        while let Some(earlier) = self.0.get::<Seen>(&page(seen.pages).key()).await? {
            seen.ids.extend(&earlier.ids);
            seen.pages += 1;
        }
        deltas.0.values_mut().for_each(|ids| ids.retain(|id| seen.ids.insert(*id)));

        for groups in runs_of(deltas, GROUPS_AT_ONCE) {
            let ids = groups.iter().flat_map(|(_, ids)| ids).copied().collect();
            let mut writes = vec![self.0.saving(&Stored::new(Seen { ids, ..page(seen.pages) }))];
            let cells = self.cells_with(&groups).await?;
            let firsts = cells.values().filter(|cell| cell.is_new() && cell.day.is_none());
            for tenant in firsts.filter_map(|cell| cell.tenant.clone()).collect::<BTreeSet<_>>() {
                self.0.put(&KnownTenant(tenant)).await?;
            }
            writes.extend(cells.values().map(|cell| self.0.saving(cell)));
            if !self.0.commit(writes).await? {
                return Ok(false);
            }
            groups.iter().for_each(|(label, ids)| {
                added.add(label.counter, ids.len() as i64 * i64::from(label.change))
            });
            seen.pages += 1;
        }
        Ok(true)
    }

    async fn cells_with(&self, groups: &Groups) -> Result<BTreeMap<ItemKey, Stored<CounterCell>>> {
        let empty = groups.iter().flat_map(|(label, _)| cells_for(label));
        let mut cells: BTreeMap<_, _> = empty.map(|cell| (cell.key(), Stored::new(cell))).collect();
        for (key, row) in self.0.rows(cells.keys().cloned().collect()).await? {
            cells.insert(key, row.decode()?);
        }
        for (label, ids) in groups {
            for cell in cells_for(label) {
                cells.get_mut(&cell.key()).expect("made above").add(label, ids.len());
            }
        }
        Ok(cells)
    }
}

/// The cells that a delta is added to.
fn cells_for(label: &CountLabel) -> [CounterCell; 4] {
    let day = label.minute.timestamp().strftime("%F").to_string();
    [(true, true), (true, false), (false, true), (false, false)].map(|(by_tenant, by_day)| {
        CounterCell {
            tenant: by_tenant.then(|| label.tenant.clone()),
            day: by_day.then(|| day.clone()),
            source: label.source.clone(),
            kind: label.kind.clone(),
            channels: Vec::new(),
            last_seen: None,
        }
    })
}
