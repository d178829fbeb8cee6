//! This instance's recent view of the circuit breakers.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tocsin_domain::{
    breaker::Breaker,
    message::Reason,
    provider::Reply,
    time::{Clock, SECOND},
};
use tocsin_store::{BreakerStore, Result, Stored};
use tokio::sync::Mutex;

use super::Blocked;
use crate::{Resources, resources::Cache};

pub(crate) struct Breakers {
    store: BreakerStore,
    clock: Arc<dyn Clock>,
    cache: Cache<SharedBreaker>,
}

/// One breaker, for all the messages that this instance is working on.
pub(crate) struct SharedBreaker {
    store: BreakerStore,
    clock: Arc<dyn Clock>,
    breaker: Mutex<Stored<Breaker>>,
    saw_success: AtomicBool,
}

impl Breakers {
    pub fn new(resources: &Resources) -> Self {
        Breakers {
            store: resources.store.breakers.clone(),
            clock: resources.clock.clone(),
            cache: Cache::new(&resources.clock, SECOND * 2, 1000),
        }
    }

    /// The stored breaker, or else `closed`.
    pub async fn get(&self, closed: Breaker) -> Result<Arc<SharedBreaker>> {
        let load = async {
            Ok(SharedBreaker {
                store: self.store.clone(),
                clock: self.clock.clone(),
                breaker: Mutex::new(self.store.get_or(closed.clone()).await?),
                saw_success: AtomicBool::new(false),
            })
        };
        self.cache.get(&closed.id, load).await
    }
}

impl SharedBreaker {
    pub async fn pass(&self) -> Result<(), Blocked> {
        let mut breaker = self.breaker.lock().await;
        let mut is_probe = false;
        let take_probe = |breaker: &mut Breaker| {
            is_probe = breaker.take_probe(self.clock.now());
            is_probe
        };
        self.store.update(&mut breaker, take_probe).await?;
        match breaker.open {
            Some(open) if !is_probe => {
                let detail = format!("{} has been failing since {}", breaker.provider, open.since);
                Err(Blocked::Hold(Reason::BreakerOpen.because(detail), open.until))
            }
            _ => Ok(()),
        }
    }

    pub async fn observe(&self, reply: &Reply) -> Result<()> {
        match reply {
            Reply::Accepted(_) => self.saw_success.store(true, Ordering::Relaxed),
            // Failures among successes are no outage, and on a busy provider would be a hot key.
            Reply::Failed { .. } | Reply::Unknown(_)
                if self.saw_success.load(Ordering::Relaxed) =>
            {
                return Ok(());
            }
            _ => {}
        }
        let mut breaker = self.breaker.lock().await;
        self.store.update(&mut breaker, |breaker| breaker.observe(reply, self.clock.now())).await
    }
}
