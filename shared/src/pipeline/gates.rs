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

use super::{Pipeline, cache::Cache, clear::Stop};
use crate::{
    channel::{Reply, breaker::Breaker},
    clock::SECOND,
    message::{Reason, Terms},
    store::{Item, Result, Stored, Table},
};

/// A backlog drains at this share of the limit, which leaves room for other tenants.
const BACKLOG_SHARE: f64 = 0.8;

pub(super) struct Gates {
    breakers: Cache<Gate>,
    allowances: Mutex<HashMap<String, Arc<Mutex<Allowance>>>>,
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
    pub async fn gate(&self, table: &Table, closed: Breaker) -> Result<Arc<Gate>> {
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
        pipeline: &Pipeline,
        provider: &str,
        rate: NonZeroU32,
        tenant: &str,
        terms: &Terms,
    ) -> Result<(), Stop> {
        let table = &pipeline.table;
        // A tenth is kept for urgent messages, which a backlog could otherwise crowd out.
        let reserve = if pipeline.catalog.has_urgent_rules && rate.get() > 1 {
            rate.get().div_ceil(10)
        } else {
            0
        };
        let (usual, urgent) = (rate.get() - reserve, format!("{provider}-urgent"));
        if self.take(table, provider, usual).await?
            || (terms.urgent && reserve > 0 && self.take(table, &urgent, reserve).await?)
        {
            return Ok(());
        }
        let line = match terms {
            Terms { urgent: true, .. } => urgent,
            Terms { group: Some(_), .. } => format!("{provider}-bulk"),
            _ => provider.to_owned(),
        };
        let step = SECOND.div_f64(f64::from(usual) * BACKLOG_SHARE);
        let why = Reason::RateLimit.because(format!("{provider} is limited to {rate} a second"));
        Err(Stop::Wait(why, table.take_place(&line, tenant, step).await?))
    }

    async fn take(&self, table: &Table, counter: &str, limit: u32) -> Result<bool> {
        let shared = self.allowances.lock().await.entry(counter.to_owned()).or_default().clone();
        // Lets the rest of the batch line up, so that one write asks for all of them.
        tokio::task::yield_now().await;
        let mut allowance = shared.lock().await;
        let now = table.now();
        if allowance.second != now.seconds() {
            *allowance = Allowance { second: now.seconds(), ..Allowance::default() };
        }
        if allowance.left == 0 && !allowance.used_up {
            let waiting = Arc::strong_count(&shared) as u32 - 1;
            let excess = table.ask_to_send(counter, now, waiting).await? - i64::from(limit);
            allowance.left = (i64::from(waiting) - excess.max(0)).max(0);
            allowance.used_up = excess >= 0;
        }
        let is_allowed = allowance.left > 0;
        allowance.left -= i64::from(is_allowed);
        Ok(is_allowed)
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
