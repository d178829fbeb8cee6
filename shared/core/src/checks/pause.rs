//! Whether an operator has paused a message. A job wakes it on resuming.

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_domain::{
    message::Reason,
    time::{HOUR, MINUTE},
};
use tocsin_store::Result;

use super::{Blocked, Candidate, Check};
use crate::{Resources, resources::RecentPauses};

pub(super) struct NotPaused {
    recent_pauses: Arc<RecentPauses>,
}

impl NotPaused {
    pub fn new(resources: &Resources) -> Self {
        NotPaused { recent_pauses: resources.recent_pauses.clone() }
    }
}

#[async_trait]
impl Check for NotPaused {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let lists = self.recent_pauses.affecting(&candidate.record.event.tenant).await?;
        let mut pauses = lists.iter().flat_map(|pauses| &pauses.list);
        let Some(pause) = pauses.find(|pause| pause.scope.covers(candidate.record)) else {
            return Ok(());
        };
        // It looks again by itself, ever less often, in case the job misses it.
        let now = candidate.now();
        let since = candidate.message().waiting_since(&[Reason::Paused]).unwrap_or(now);
        let until = now + now.since(since).clamp(MINUTE * 2, HOUR);
        Err(Blocked::Wait(Reason::Paused.because(format!("{} are paused", pause.scope)), until))
    }
}
