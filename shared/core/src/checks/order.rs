//! Order: a later message waits for an earlier one, and one that comes after a later one was
//! attempted is superseded.

use async_trait::async_trait;
use tocsin_domain::message::{Message, Reason};
use tocsin_store::{RecordStore, Result, RosterEntry, RosterStore};

use super::{Blocked, Candidate, Check};
use crate::{Resources, rosters::Rosters};

pub(super) struct NotSuperseded {
    rosters: RosterStore,
}

impl NotSuperseded {
    pub fn new(resources: &Resources) -> Self {
        NotSuperseded { rosters: resources.store.rosters.clone() }
    }
}

#[async_trait]
impl Check for NotSuperseded {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let Some(ours) = RosterEntry::in_lane(candidate.record, candidate.now()) else {
            return Ok(());
        };
        let lane = self.rosters.lane(&ours.roster).await?;
        if lane.as_ref().is_some_and(|lane| lane.0.rank > ours.rank) {
            return Err(Blocked::skip(
                Reason::Superseded,
                "a later message has already been attempted",
            ));
        }
        candidate.lane = lane;
        Ok(())
    }
}

/// Makes the message the one in its lane, once its turn has come.
pub(super) struct TakeLane {
    store: RosterStore,
    records: RecordStore,
    rosters: Rosters,
}

impl TakeLane {
    pub fn new(resources: &Resources) -> Self {
        TakeLane {
            store: resources.store.rosters.clone(),
            records: resources.store.records.clone(),
            rosters: Rosters::new(resources),
        }
    }
}

#[async_trait]
impl Check for TakeLane {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let Some(ours) = RosterEntry::in_lane(candidate.record, candidate.now()) else {
            return Ok(());
        };
        let lane = candidate.lane.take();
        let last = lane.as_ref().map(|lane| &lane.0).filter(|last| last.record != ours.record);
        let mut ahead = match last {
            Some(last) => self.records.message_at(&last.record).await?,
            None => None,
        }
        .filter(|record| record.message().is_unfinished());
        // Whoever holds the lane goes first: everything before it is superseded.
        if ahead.is_none() && (lane.is_none() || last.is_some()) {
            let is_earlier = |entry: &RosterEntry| entry.rank < ours.rank;
            ahead = self.rosters.first_on(&ours.roster, is_earlier, Message::is_unfinished).await?;
        }
        if let Some(ahead) = ahead {
            let why = Reason::Ordering.because(format!("event `{}` goes first", ahead.event.id));
            return Err(Blocked::Wait(why, candidate.look_again(Reason::Ordering)));
        }
        candidate.writes.push(self.store.taking_lane(lane, ours));
        Ok(())
    }
}
