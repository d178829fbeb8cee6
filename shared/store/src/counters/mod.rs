//! Counters that stay exact however often the stream repeats itself, for a fraction of a write each.
//!
//! The relay writes the deltas of each stream batch as one counter batch, with no condition.
//! [`CounterStore::fold`] then adds each delta that its minute has not seen to the cells, and
//! remembers the delta's id, in one transaction.

pub(crate) mod batch;
pub(crate) mod fold;

use batch::batches_of;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use tocsin_domain::{
    counts::{CountDeltas, CounterCell},
    id::{Hash, ItemKey},
    page::{Cursor, Page, PageRequest},
    scope::TenantScope,
    time::Time,
};

use crate::{
    Reader, Result, Stored,
    layout::{IndexKeys, List, Partitions, Position},
    table::{Entries, IndexEntry, Item, Query, Table},
};

/// Says that a tenant has cells, which are otherwise found only by its name.
#[derive(Serialize, Deserialize)]
pub(crate) struct KnownTenant(String);

impl Item for KnownTenant {
    fn key(&self) -> ItemKey {
        cells_of(Some(&self.0), "tenant".to_owned())
    }

    fn tenant(&self) -> Option<&str> {
        Some(&self.0)
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        List::Tenants.index_keys(&Position::new(Time::default(), Some(&self.0), &self.key()))
    }
}

fn cells_of(tenant: Option<&str>, sk: String) -> ItemKey {
    let scope = tenant.map_or("all".to_owned(), |tenant| Hash::of(&[tenant]).hex(16));
    ItemKey::new(format!("counts#{scope}"), sk)
}

impl Item for CounterCell {
    fn key(&self) -> ItemKey {
        let name = Hash::of(&[&self.source, &self.kind]).hex(8);
        cells_of(self.tenant.as_deref(), format!("{}#{name}", self.day.as_deref().unwrap_or("all")))
    }
}

#[derive(Clone)]
pub struct CounterStore(pub(crate) Table);

impl CounterStore {
    pub async fn report(&self, deltas: CountDeltas) -> Result<()> {
        for batch in batches_of(deltas) {
            self.0.put(&batch).await?;
        }
        Ok(())
    }

    /// Those that anything was ever counted for, each with the cursor that leads to it.
    pub async fn tenants(
        &self,
        scope: &TenantScope,
        request: PageRequest<'_>,
    ) -> Result<Page<(String, Cursor)>> {
        let named = |entry: &IndexEntry, known: Stored<KnownTenant>| {
            [(known.into_value().0, entry.cursor())]
        };
        self.0.page(Query::within(scope).list(List::Tenants), request, named).await
    }

    /// One cell per event type, for all time.
    pub async fn cells(&self, scope: &TenantScope) -> Result<Vec<CounterCell>> {
        let cells = Partitions::under(cells_of(scope.tenant(), "all#".to_owned()));
        Reader::of_items(&self.0, cells, 500).take(usize::MAX).await
    }

    /// One cell per event type and UTC date.
    pub async fn daily_cells(
        &self,
        scope: &TenantScope,
        first: Date,
        last: Date,
    ) -> Result<Vec<CounterCell>> {
        // Every date begins with a 2, and no other sort key there does.
        let query = Query::internal(Partitions::under(cells_of(scope.tenant(), "2".to_owned())));
        let mut entries = Entries::read(&self.0, &query, Some(&first.to_string()), 100);
        let end = format!("{last}$");
        let mut cells = Vec::new();
        while let Some(entry) = entries.next().await?.filter(|entry| entry.key.sk < end) {
            cells.push(entry.decode::<CounterCell>()?.into_value());
        }
        Ok(cells)
    }
}
