//! Counts a message against its rule's throttle, once, at the time when its turn came.

use async_trait::async_trait;
use tocsin_domain::{
    message::{Reason, Status},
    time::SECOND,
};
use tocsin_store::{Counting, Result, ThrottleStore};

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
        // A digest loses nothing by going later, so it waits for room, and is counted when it goes.
        let is_digest = message.is_gathering();
        let at = candidate.turn.filter(|_| !is_digest).unwrap_or(candidate.now());
        match self.throttles.counting(throttle, message.spec.id, at).await? {
            Counting::Fits(write) => {
                candidate.count = Some(*write);
                Ok(())
            }
            Counting::FullUntil(until) => {
                let why = Reason::OverLimit
                    .because(format!("the recipient has had {} of these lately", throttle.limit));
                Err(if is_digest {
                    Blocked::Wait(why, until.max(at + SECOND * 2))
                } else {
                    Blocked::End(Status::Skipped, why)
                })
            }
        }
    }
}
