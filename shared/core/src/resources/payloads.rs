//! The events behind records. The messages of one event share one read of it.

use std::sync::Arc;

use tocsin_catalog::Catalog;
use tocsin_domain::{
    event::{Event, EventMeta},
    record::Record,
    time::{Clock, SECOND},
};
use tocsin_store::{RecordStore, Result, ledger_key};

use super::Cache;

pub struct Payloads {
    records: RecordStore,
    catalog: Arc<Catalog>,
    cache: Cache<Event>,
}

impl Payloads {
    pub(super) fn new(records: RecordStore, catalog: Arc<Catalog>, clock: &Arc<dyn Clock>) -> Self {
        Payloads { records, catalog, cache: Cache::new(clock, SECOND * 5, 16) }
    }

    pub async fn as_it_came(&self, record: &Record) -> Result<Event> {
        self.records.event_of(record).await
    }

    /// With its payload in the newest version that it can be brought to.
    pub(crate) async fn upcast(&self, record: &Record) -> Result<Arc<Event>> {
        let load = async {
            let event = self.as_it_came(record).await?;
            // If an upcast added since cannot take it, its templates will say what is missing.
            let current =
                self.catalog.type_of(&event.meta).and_then(|kind| kind.upcast(event.clone()).ok());
            Ok(Event { data: current.map_or(event.data, |current| current.data), ..event })
        };
        match record.message.as_ref().and(record.ledger.as_ref()) {
            // No other message will ask for it.
            Some(_) => load.await.map(Into::into),
            None => self.cache.get(&ledger_key(&record.event).sk, load).await,
        }
    }

    pub(crate) fn forget(&self, event: &EventMeta) {
        self.cache.forget(&ledger_key(event).sk);
    }
}
