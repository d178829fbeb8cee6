//! A circuit breaker: stops calling a provider or endpoint that keeps failing, and tries one
//! message now and then to see if it is back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    id::Hash,
    provider::{Provider, Reply},
    time::{MINUTE, SECOND, Time},
};

/// It opens after this many failures in a row, each within a minute of the last.
const THRESHOLD: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Breaker {
    pub id: String,
    pub provider: String,
    /// Set for an endpoint's breaker, or a sender's. A provider's is shared by all tenants.
    pub tenant: Option<String>,
    pub is_endpoint: bool,
    failures: u32,
    pub changed: Time,
    pub open: Option<Open>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Open {
    pub since: Time,
    /// When one message may go through as a probe.
    pub until: Time,
}

impl Breaker {
    /// `sender` is the tenant's own, if it has one. The provider may refuse just that.
    pub fn closed(
        provider: &dyn Provider,
        tenant: &str,
        to: &Address,
        sender: Option<&str>,
    ) -> Self {
        let name = provider.name();
        let is_endpoint = provider.is_endpoint(to);
        let own = is_endpoint.then(|| to.expose()).or(sender);
        Breaker {
            id: own.map_or(name.to_owned(), |own| {
                format!("{name}-{}", Hash::of(&[tenant, own]).hex(12))
            }),
            provider: name.to_owned(),
            tenant: own.map(|_| tenant.to_owned()),
            is_endpoint,
            failures: 0,
            changed: Time::default(),
            open: None,
        }
    }

    /// Takes the turn to probe, if it has come.
    pub fn take_probe(&mut self, now: Time) -> bool {
        let Some(open) = self.open.as_mut().filter(|open| open.until <= now + SECOND) else {
            return false;
        };
        open.until = now + now.since(open.since).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.changed = now;
        true
    }

    /// Takes a reply into account, and says whether that changed anything.
    pub fn observe(&mut self, reply: &Reply, now: Time) -> bool {
        let before = (self.failures, self.open);
        let opened = Open { since: now, until: now + FIRST_PAUSE };
        match reply {
            // The provider is up, whatever it made of this one message.
            Reply::Accepted(_) | Reply::Rejected(_) | Reply::Gone(_) => {
                self.failures = 0;
                self.open = None;
            }
            Reply::Throttled(_) => {}
            _ if self.open.is_some() => {}
            Reply::AccountBlocked(_) => self.open = Some(opened),
            Reply::Failed { .. } | Reply::Unknown(_) => {
                let is_streak = now.since(self.changed) <= MINUTE;
                self.failures = if is_streak { self.failures + 1 } else { 1 };
                self.open = (self.failures >= THRESHOLD).then_some(opened);
                self.changed = now;
                return true;
            }
        }
        let changed = before != (self.failures, self.open);
        if changed {
            self.changed = now;
        }
        changed
    }
}
