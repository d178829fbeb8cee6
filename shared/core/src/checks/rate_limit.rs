//! Keeps to a provider's send rate, together with every other instance.

use std::{collections::HashMap, num::NonZeroU32, sync::Arc};

use tocsin_catalog::Catalog;
use tocsin_domain::{
    message::{DeliveryOptions, Reason},
    time::{Clock, SECOND},
};
use tocsin_store::{RateStore, Result};
use tokio::sync::Mutex;

use super::Blocked;
use crate::Resources;

/// A backlog drains at this share of the limit, which leaves room for other tenants.
const BACKLOG_SHARE: f64 = 0.8;

pub(super) struct RateLimits {
    store: RateStore,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
    allowances: Mutex<HashMap<String, Arc<Mutex<Allowance>>>>,
}

/// The sends that this instance may still make in one second.
#[derive(Default)]
struct Allowance {
    second: i64,
    left: i64,
    used_up: bool,
}

impl RateLimits {
    pub fn new(resources: &Resources) -> Self {
        RateLimits {
            store: resources.store.rates.clone(),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
            allowances: Mutex::default(),
        }
    }

    /// Takes one of this second's sends, or else a place in the tenant's own line.
    pub async fn pace(
        &self,
        provider: &str,
        rate: NonZeroU32,
        tenant: &str,
        options: &DeliveryOptions,
    ) -> Result<(), Blocked> {
        // A tenth is kept for urgent messages, which a backlog could otherwise crowd out.
        let reserve = if self.catalog.has_urgent_rules && rate.get() > 1 {
            rate.get().div_ceil(10)
        } else {
            0
        };
        let (usual, urgent) = (rate.get() - reserve, format!("{provider}-urgent"));
        if self.take(provider, usual).await?
            || (options.urgent && reserve > 0 && self.take(&urgent, reserve).await?)
        {
            return Ok(());
        }
        let line = match options {
            DeliveryOptions { urgent: true, .. } => urgent,
            DeliveryOptions { group: Some(_), .. } => format!("{provider}-bulk"),
            _ => provider.to_owned(),
        };
        let step = SECOND.div_f64(f64::from(usual) * BACKLOG_SHARE);
        let why = Reason::RateLimit.because(format!("{provider} is limited to {rate} a second"));
        Err(Blocked::Wait(why, self.store.take_place(&line, tenant, step).await?))
    }

    async fn take(&self, counter: &str, limit: u32) -> Result<bool> {
        let shared = self.allowances.lock().await.entry(counter.to_owned()).or_default().clone();
        // Lets the rest of the batch line up, so that one write asks for all of them.
        tokio::task::yield_now().await;
        let mut allowance = shared.lock().await;
        let now = self.clock.now();
        if allowance.second != now.seconds() {
            *allowance = Allowance { second: now.seconds(), ..Allowance::default() };
        }
        if allowance.left == 0 && !allowance.used_up {
            let waiting = Arc::strong_count(&shared) as u32 - 1;
            let excess = self.store.ask_to_send(counter, now, waiting).await? - i64::from(limit);
            allowance.left = (i64::from(waiting) - excess.max(0)).max(0);
            allowance.used_up = excess >= 0;
        }
        let is_allowed = allowance.left > 0;
        allowance.left -= i64::from(is_allowed);
        Ok(is_allowed)
    }
}
