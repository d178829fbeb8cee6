//! Remembers what was read from the table for a few seconds. Concurrent readers share one read.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tocsin_domain::time::{Clock, Time};
use tocsin_store::Result;
use tokio::sync::OnceCell;

type Slots<V> = HashMap<String, (Time, Arc<OnceCell<Arc<V>>>)>;

pub(crate) struct Cache<V> {
    clock: Arc<dyn Clock>,
    lifetime: Duration,
    capacity: usize,
    slots: Mutex<Slots<V>>,
}

impl<V> Cache<V> {
    pub fn new(clock: &Arc<dyn Clock>, lifetime: Duration, capacity: usize) -> Self {
        Cache { clock: clock.clone(), lifetime, capacity, slots: Mutex::default() }
    }

    pub async fn get<E>(
        &self,
        key: &str,
        load: impl Future<Output = Result<V, E>>,
    ) -> Result<Arc<V>, E> {
        let slot = self.slot(key, self.clock.now());
        slot.get_or_try_init(|| async { load.await.map(Arc::new) }).await.cloned()
    }

    pub fn forget(&self, key: &str) {
        self.lock().remove(key);
    }

    fn slot(&self, key: &str, now: Time) -> Arc<OnceCell<Arc<V>>> {
        let mut slots = self.lock();
        if let Some((_, slot)) = slots.get(key).filter(|(until, _)| now < *until) {
            return slot.clone();
        }
        if slots.len() >= self.capacity {
            slots.clear();
        }
        let slot = Arc::new(OnceCell::new());
        slots.insert(key.to_owned(), (now + self.lifetime, slot.clone()));
        slot
    }

    fn lock(&self) -> MutexGuard<'_, Slots<V>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
