//! Counts a message against its rule's throttle, unless an earlier attempt has.

use async_trait::async_trait;
use tocsin_domain::message::Reason;
use tocsin_store::{Result, ThrottleStore};

use super::{Blocked, Candidate, Check};
use crate::Resources;

pub(super) struct WithinThrottle {
    throttles: ThrottleStore,
}

impl WithinThrottle {
    pub fn new(resources: &Resources) -> Self {
        WithinThrottle { throttles: resources.store.throttles.clone() }
    }
}

#[async_trait]
impl Check for WithinThrottle {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let message = candidate.message();
        let throttle =
            message.spec.options.throttle.as_ref().filter(|_| message.attempts().is_empty());
        let Some(throttle) = throttle else { return Ok(()) };
        // A pause bunches messages up, and must not cost any that the throttle would have let by.
        let paused = message.waiting_since(&[Reason::Paused]);
        let Some(write) = self.throttles.counting(throttle, message.spec.id, paused).await? else {
            let detail = format!("the recipient has had {} of these lately", throttle.limit);
            return Err(Blocked::skip(Reason::OverLimit, detail));
        };
        candidate.writes.push(write);
        Ok(())
    }
}
