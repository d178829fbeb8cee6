//! Rosters, and order: a later message waits for an earlier one, and one that comes after a later one
//! was attempted is superseded.

use super::{Pipeline, Shift, attempt::Caller, clear::Stop, tolerate};
use crate::{
    event::{Event, Record},
    message::{Message, Reason},
    store::{Item, Lane, Member, Result, Stored, Write},
};

impl Pipeline {
    fn member(&self, record: &Record, roster: &str, rank: String) -> Member {
        let due = record.message().intent.terms.not_before;
        Member {
            roster: roster.to_owned(),
            rank,
            record: record.key(),
            at: self.now().max(due.unwrap_or_default()),
        }
    }

    fn lane_member(&self, record: &Record) -> Option<Member> {
        let order = record.message().intent.order.as_ref()?;
        Some(self.member(record, &order.lane, order.sequence.clone()))
    }

    pub(super) fn digest_member(&self, record: &Record) -> Option<Member> {
        let terms = &record.message().intent.terms;
        Some(self.member(
            record,
            &terms.digest.as_ref()?.roster,
            format!("{:015}", terms.not_before?.0),
        ))
    }

    pub(super) fn cancel_member(&self, record: &Record) -> Option<Member> {
        Some(self.member(
            record,
            &record.message().intent.terms.cancel.as_ref()?.roster,
            String::new(),
        ))
    }

    pub(super) async fn join_rosters(&self, record: &Record) -> Result<()> {
        for member in
            [self.lane_member(record), self.digest_member(record), self.cancel_member(record)]
                .into_iter()
                .flatten()
        {
            self.table.put(&member).await?;
        }
        Ok(())
    }

    /// Enters a newly recorded message on its rosters. With a `shift`, attempts it if it is due.
    pub(super) async fn queue_up(
        &self,
        record: &mut Stored<Record>,
        event: &Event,
        shift: Option<&Shift<'_>>,
    ) -> Result<()> {
        self.join_rosters(record).await?;
        match shift.filter(|_| record.message().is_due(self.now())) {
            Some(shift) => shift.attempt(record, event, Caller::Worker).await.map(drop),
            // Its cancellation may have come first.
            None if self.is_cancelled(record).await? => {
                self.cancel(record, "an earlier cancellation").await.map(drop)
            }
            None => Ok(()),
        }
    }

    /// Lets what was waiting for a message go. If this fails, those find out by themselves later.
    pub(super) async fn after_ending(&self, record: &Record) {
        if record.message().ended_at().is_none() {
            return;
        }
        if let Some(member) = self.lane_member(record) {
            tolerate("wake the next in a lane", self.leave_lane(&member).await);
        }
        for fallback in &record.message().intent.terms.wakes {
            tolerate("wake a fallback", self.wake_fallback(*fallback).await);
        }
    }

    async fn leave_lane(&self, member: &Member) -> Result<()> {
        self.table.delete(&member.key()).await?;
        match self.first_on(&member.roster, |_| true, is_unfinished).await? {
            Some(mut next) => self.wake(&mut next, Reason::Ordering).await,
            None => Ok(()),
        }
    }

    /// The first message on a roster that still `belongs` there, looking as far as members are
    /// `wanted`. Those on the way to it leave.
    pub(super) async fn first_on(
        &self,
        roster: &str,
        wanted: impl Fn(&Member) -> bool,
        belongs: fn(&Message) -> bool,
    ) -> Result<Option<Stored<Record>>> {
        let mut members = self.table.members(roster);
        while let Some(row) = members.next().await?.and_then(|hit| hit.row) {
            let member = row.decode::<Member>()?;
            if !wanted(&member) {
                break;
            }
            match self.table.message_at(&member.record).await? {
                Some(record) if belongs(record.message()) => return Ok(Some(record)),
                _ => self.table.delete(&row.key).await?,
            }
        }
        Ok(None)
    }
}

fn is_unfinished(message: &Message) -> bool {
    message.ended_at().is_none()
}

impl Shift<'_> {
    /// Its place and its lane, if it is ordered.
    pub(super) async fn lane_unless_superseded(
        &self,
        record: &Record,
    ) -> Result<Option<(Member, Option<Stored<Lane>>)>, Stop> {
        let Some(ours) = self.pipeline.lane_member(record) else { return Ok(None) };
        match self.table.lane(&ours.roster).await? {
            Some(lane) if lane.0.rank > ours.rank => {
                Err(Stop::skip(Reason::Superseded, "a later message has already been attempted"))
            }
            lane => Ok(Some((ours, lane))),
        }
    }

    /// The write that makes this message the one in its lane, if it is ordered and its turn has come.
    pub(super) async fn take_turn(&self, record: &Record) -> Result<Option<Write>, Stop> {
        let Some((ours, lane)) = self.lane_unless_superseded(record).await? else {
            return Ok(None);
        };
        let last = lane.as_ref().map(|lane| &lane.0).filter(|last| last.record != ours.record);
        let mut ahead = match last {
            Some(last) => self.table.message_at(&last.record).await?,
            None => None,
        }
        .filter(|record| is_unfinished(record.message()));
        // Whoever holds the lane goes first: everything before it is superseded.
        if ahead.is_none() && (lane.is_none() || last.is_some()) {
            ahead = self
                .pipeline
                .first_on(&ours.roster, |member| member.rank < ours.rank, is_unfinished)
                .await?;
        }
        if let Some(ahead) = ahead {
            let why = Reason::Ordering.because(format!("event `{}` goes first", ahead.event.id));
            return Err(Stop::Wait(why, self.look_again(record.message(), Reason::Ordering)));
        }

        let mut lane = lane.unwrap_or_else(|| Stored::new(Lane(ours.clone())));
        lane.0 = ours;
        Ok(Some(self.table.saving(&lane)))
    }
}
