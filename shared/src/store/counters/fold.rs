//! Folds slips into cells.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{
    Cell, Counter, Counts, Facts, KnownTenant,
    facts::{Groups, Label, Slip},
};
use crate::{
    clock::{DAY, Time},
    store::{Item, Key, Result, Stored, Table, Walk},
};

const SLIPS_AT_ONCE: usize = 500;

/// A group touches four cells, and a transaction holds 100 items.
const GROUPS_AT_ONCE: usize = 24;

/// The ids that one transaction counted. Taking the next page number is what excludes a rival.
#[derive(Serialize, Deserialize)]
struct Seen {
    minute: Time,
    page: usize,
    ids: Vec<u64>,
}

impl Item for Seen {
    fn key(&self) -> Key {
        Key::new(format!("seen#{}#{}", self.minute.seconds(), self.page), "seen")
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

impl Table {
    /// Counts what the relay has reported, and returns what that added. Safe to run at any time, and beside itself.
    pub async fn fold_counters(&self, until: Time) -> Result<Counts> {
        let mut added = Counts::default();
        let mut slips = self.read(Walk::forwards([Slip::feed()]), None, SLIPS_AT_ONCE);
        let mut minutes = BTreeMap::new();
        while self.now() < until {
            let hits = slips.take(SLIPS_AT_ONCE).await?;
            let Some(oldest) = hits.first() else { break };
            minutes = minutes.split_off(&oldest.time());

            let mut facts = BTreeMap::<Time, Facts>::new();
            for row in hits.iter().filter_map(|hit| hit.row.as_ref()) {
                for (label, ids) in row.decode::<Slip>()?.into_value().groups {
                    facts.entry(label.minute).or_default().0.entry(label).or_default().extend(ids);
                }
            }
            // Older than this, a fact can no longer be told from one that was counted.
            for (minute, facts) in facts.split_off(&(self.now() - self.retention)) {
                if !self
                    .fold_minute(minute, minutes.entry(minute).or_default(), facts, &mut added)
                    .await?
                {
                    return Ok(added);
                }
            }
            let delete = |hit: crate::store::Hit| async move { self.delete(&hit.key).await };
            stream::iter(hits).map(delete).buffer_unordered(25).try_collect::<()>().await?;
        }
        Ok(added)
    }

    /// False if another fold got in the way, in which case that one will finish the job.
    async fn fold_minute(
        &self,
        minute: Time,
        seen: &mut Minute,
        mut facts: Facts,
        added: &mut Counts,
    ) -> Result<bool> {
        let page = |page| Seen { minute, page, ids: Vec::new() };
        while let Some(earlier) = self.get::<Seen>(&page(seen.pages).key()).await? {
            seen.ids.extend(&earlier.ids);
            seen.pages += 1;
        }
        facts.0.values_mut().for_each(|ids| ids.retain(|id| seen.ids.insert(*id)));

        for groups in facts.into_runs(GROUPS_AT_ONCE) {
            let ids = groups.iter().flat_map(|(_, ids)| ids).copied().collect();
            let mut writes = vec![self.saving(&Stored::new(Seen { ids, ..page(seen.pages) }))];
            let cells = self.cells_with(&groups).await?;
            let firsts = cells.values().filter(|cell| cell.is_new() && cell.day.is_none());
            for tenant in firsts.filter_map(|cell| cell.tenant.clone()).collect::<BTreeSet<_>>() {
                self.put(&KnownTenant(tenant)).await?;
            }
            writes.extend(cells.values().map(|cell| self.saving(cell)));
            if !self.commit(writes).await? {
                return Ok(false);
            }
            groups.iter().for_each(|(label, ids)| {
                added.add(label.counter, ids.len() as i64 * i64::from(label.change))
            });
            seen.pages += 1;
        }
        Ok(true)
    }

    async fn cells_with(&self, groups: &Groups) -> Result<BTreeMap<Key, Stored<Cell>>> {
        let empty = groups.iter().flat_map(|(label, _)| label.cells());
        let mut cells: BTreeMap<_, _> = empty.map(|cell| (cell.key(), Stored::new(cell))).collect();
        for (key, row) in self.rows(cells.keys().cloned().collect::<Vec<_>>()).await? {
            cells.insert(key, row.decode()?);
        }
        for (label, ids) in groups {
            for cell in label.cells() {
                cells.get_mut(&cell.key()).expect("made above").add(label, ids.len());
            }
        }
        Ok(cells)
    }
}

impl Label {
    fn cells(&self) -> [Cell; 4] {
        let day = self.minute.timestamp().strftime("%F").to_string();
        [(true, true), (true, false), (false, true), (false, false)].map(|(by_tenant, by_day)| {
            Cell {
                tenant: by_tenant.then(|| self.tenant.clone()),
                day: by_day.then(|| day.clone()),
                source: self.source.clone(),
                kind: self.kind.clone(),
                channels: Vec::new(),
                last_seen: None,
            }
        })
    }
}

impl Cell {
    fn add(&mut self, label: &Label, facts: usize) {
        let index = self.channels.iter().position(|(channel, _)| *channel == label.channel);
        let index = index.unwrap_or_else(|| {
            self.channels.push((label.channel, Counts::default()));
            self.channels.len() - 1
        });
        self.channels[index].1.add(label.counter, facts as i64 * i64::from(label.change));
        if label.counter == Counter::Events {
            self.last_seen = self.last_seen.max(Some(label.minute));
        }
    }
}
