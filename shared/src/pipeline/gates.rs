//! What stands between a message and its provider: a circuit breaker and a send-rate limit.
//! Waiting on either costs no attempt.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use tokio::sync::Mutex;

use super::{cache::Cache, clear::Stop};
use crate::{
    channel::{Provider, Reply, breaker::Breaker},
    clock::SECOND,
    message::Reason,
    recipient::Address,
    store::{Item, Result, Stored, Table},
};

/// A backlog drains at this share of the limit, which leaves room for other tenants.
const BACKLOG_SHARE: f64 = 0.8;

pub(super) struct Gates {
    breakers: Cache<Gate>,
    allowances: Mutex<HashMap<&'static str, Arc<Mutex<Allowance>>>>,
}

impl Default for Gates {
    fn default() -> Self {
        Gates { breakers: Cache::new(SECOND * 2, 1000), allowances: Mutex::default() }
    }
}

/// This instance's recent view of one breaker.
pub(super) struct Gate {
    breaker: Mutex<Stored<Breaker>>,
    saw_success: AtomicBool,
}

/// The sends that this instance may still make in one second.
#[derive(Default)]
struct Allowance {
    second: i64,
    left: i64,
    used_up: bool,
}

impl Gates {
    pub async fn gate(
        &self,
        table: &Table,
        provider: &dyn Provider,
        tenant: &str,
        to: &Address,
    ) -> Result<Arc<Gate>> {
        let closed = Breaker::closed(provider, tenant, to);
        let load = async {
            let stored = table.get(&closed.key()).await?;
            let breaker = stored.unwrap_or_else(|| Stored::new(closed.clone()));
            Ok(Gate { breaker: Mutex::new(breaker), saw_success: AtomicBool::new(false) })
        };
        self.breakers.get(&closed.id, table.now(), load).await
    }

    /// Takes one of this second's sends, or else a place in the tenant's own line.
    pub async fn pace(
        &self,
        table: &Table,
        provider: &'static str,
        rate: NonZeroU32,
        tenant: &str,
    ) -> Result<(), Stop> {
        let shared = self.allowances.lock().await.entry(provider).or_default().clone();
        // Lets the rest of the batch line up, so that one write asks for all of them.
        tokio::task::yield_now().await;
        let mut allowance = shared.lock().await;
        let now = table.now();
        if allowance.second != now.seconds() {
            *allowance = Allowance { second: now.seconds(), ..Allowance::default() };
        }
        if allowance.left == 0 && !allowance.used_up {
            let waiting = Arc::strong_count(&shared) as u32 - 1;
            let excess = table.ask_to_send(provider, now, waiting).await? - i64::from(rate.get());
            allowance.left = (i64::from(waiting) - excess.max(0)).max(0);
            allowance.used_up = excess >= 0;
        }
        if allowance.left > 0 {
            allowance.left -= 1;
            return Ok(());
        }
        drop(allowance);
        drop(shared);
        let step = SECOND.div_f64(f64::from(rate.get()) * BACKLOG_SHARE);
        let why = Reason::RateLimit.because(format!("{provider} is limited to {rate} a second"));
        Err(Stop::Wait(why, table.take_place(provider, tenant, step).await?))
    }
}

impl Gate {
    pub async fn pass(&self, table: &Table) -> Result<(), Stop> {
        let mut breaker = self.breaker.lock().await;
        let mut is_probe = false;
        let take_probe = |breaker: &mut Breaker| {
            is_probe = breaker.take_probe(table.now());
            is_probe
        };
        table.update(&mut breaker, take_probe).await?;
        if breaker.disabled {
            return Err(Stop::fail(Reason::EndpointDisabled, "the endpoint answered 410 Gone"));
        }
        match breaker.open {
            Some(open) if !is_probe => {
                let detail = format!("{} has been failing since {}", breaker.provider, open.since);
                Err(Stop::Hold(Reason::BreakerOpen.because(detail), open.until))
            }
            _ => Ok(()),
        }
    }

    pub async fn observe(&self, table: &Table, reply: &Reply) -> Result<()> {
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
        table.update(&mut breaker, |breaker| breaker.observe(reply, table.now())).await
    }
}
