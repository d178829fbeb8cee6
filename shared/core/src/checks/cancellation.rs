//! Whether a message has been cancelled. It joins its key's roster before it looks.

use async_trait::async_trait;
use tocsin_domain::message::Status;
use tocsin_store::{Result, RosterEntry, RosterStore};

use super::{Blocked, Candidate, Check};
use crate::{Resources, rosters::Cancellations};

pub(super) struct JoinCancelRoster {
    rosters: RosterStore,
}

impl JoinCancelRoster {
    pub fn new(resources: &Resources) -> Self {
        JoinCancelRoster { rosters: resources.store.rosters.clone() }
    }
}

#[async_trait]
impl Check for JoinCancelRoster {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        // Whoever made the message may have died before entering it.
        if let Some(entry) = RosterEntry::under_cancel_key(candidate.record, candidate.now()) {
            self.rosters.join(&entry).await?;
        }
        Ok(())
    }
}

pub(super) struct NotCancelled {
    cancellations: Cancellations,
}

impl NotCancelled {
    pub fn new(resources: &Resources) -> Self {
        NotCancelled { cancellations: Cancellations::new(resources) }
    }
}

#[async_trait]
impl Check for NotCancelled {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        if candidate.message().carries_others() {
            return Ok(());
        }
        match self.cancellations.of(candidate.record).await? {
            Some(cancellation) => Err(Blocked::End(
                Status::Cancelled,
                candidate.message().cancelled_by(&cancellation.by),
            )),
            None => Ok(()),
        }
    }
}
