//! Keeps ordered messages in order: a later one waits for an earlier one, and one that comes after
//! a later one was attempted is superseded.

use super::{Pipeline, Shift, attempt::Caller, clear::Stop, tolerate};
use crate::{
    clock::{HOUR, SECOND},
    event::{Event, Record},
    message::{Message, Order, Reason, Status},
    store::{Item, Key, Lane, Member, Result, Stored, Write},
};

impl Pipeline {
    fn member(&self, record: &Record) -> Option<Member> {
        let order = record.message.as_ref()?.intent.order.clone()?;
        Some(Member { order, record: record.key(), at: self.now() })
    }

    pub(super) async fn join_lane(&self, record: &Record) -> Result<()> {
        match self.member(record) {
            Some(member) => self.table.put(&member).await,
            None => Ok(()),
        }
    }

    /// Enters a newly recorded message in its lane, if it has one. With a `shift`, attempts it.
    pub(super) async fn queue_up(
        &self,
        record: &mut Stored<Record>,
        event: &Event,
        shift: Option<&Shift<'_>>,
    ) -> Result<()> {
        self.join_lane(record).await?;
        match shift.filter(|_| record.message.is_some()) {
            Some(shift) => shift.attempt(record, event, Caller::Worker).await.map(drop),
            None => Ok(()),
        }
    }

    /// Lets the next message go. If this fails, that one finds out by itself a little later.
    pub(super) async fn leave_lane_if_ended(&self, record: &Record) {
        let has_ended = record.message.as_ref().is_some_and(|message| message.ended_at().is_some());
        if has_ended && let Some(member) = self.member(record) {
            tolerate("wake the next in a lane", self.leave(&member).await);
        }
    }

    async fn leave(&self, member: &Member) -> Result<()> {
        self.table.delete(&member.key()).await?;
        let Some(mut next) = self.first_unfinished(&member.order, |_| true).await? else {
            return Ok(());
        };
        // Written even if it is due already: it may be about to start waiting, and must lose.
        let wake = |record: &mut Record| {
            let waiting = record.message.as_mut().filter(|message| {
                message.status() == Status::Pending
                    && message.why().is_none_or(|why| why.reason == Reason::Ordering)
            });
            waiting.map(|message| message.wake(self.now())).is_some()
        };
        self.table.update(&mut next, wake).await
    }

    /// The first unfinished message in a lane, looking as far as members are `wanted`.
    async fn first_unfinished(
        &self,
        order: &Order,
        wanted: impl Fn(&Member) -> bool,
    ) -> Result<Option<Stored<Record>>> {
        let mut members = self.table.members(order);
        while let Some(row) = members.next().await?.and_then(|hit| hit.row) {
            let member = row.decode::<Member>()?;
            if !wanted(&member) {
                break;
            }
            match self.unfinished(&member.record).await? {
                Some(record) => return Ok(Some(record)),
                None => self.table.delete(&row.key).await?,
            }
        }
        Ok(None)
    }

    async fn unfinished(&self, key: &Key) -> Result<Option<Stored<Record>>> {
        let record = self.table.get::<Record>(key).await?;
        Ok(record.filter(|record| record.message.as_ref().is_some_and(|m| m.ended_at().is_none())))
    }
}

impl Shift<'_> {
    /// The write that makes this message the one in its lane, if it is ordered and its turn has come.
    pub(super) async fn take_turn(
        &self,
        record: &Record,
        message: &Message,
    ) -> Result<Option<Write>, Stop> {
        let Some(ours) = self.pipeline.member(record) else { return Ok(None) };
        let lane = self.table.lane(&ours.order).await?;
        let last = lane.as_ref().map(|lane| &lane.0).filter(|last| last.record != ours.record);
        if last.is_some_and(|last| last.order.sequence > ours.order.sequence) {
            return Err(Stop::skip(
                Reason::Superseded,
                "a later message has already been attempted",
            ));
        }

        let mut ahead = match last {
            Some(last) => self.pipeline.unfinished(&last.record).await?,
            None => None,
        };
        // Whoever holds the lane goes first: everything before it is superseded.
        if ahead.is_none() && (lane.is_none() || last.is_some()) {
            let is_earlier = |member: &Member| member.order.sequence < ours.order.sequence;
            ahead = self.pipeline.first_unfinished(&ours.order, is_earlier).await?;
        }
        if let Some(ahead) = ahead {
            let now = self.now();
            let waited = now.since(message.waiting_since(&[Reason::Ordering]).unwrap_or(now));
            let why = Reason::Ordering.because(format!("event `{}` goes first", ahead.event.id));
            return Err(Stop::Wait(why, now + (waited / 2).clamp(SECOND * 30, HOUR)));
        }

        let mut lane = lane.unwrap_or_else(|| Stored::new(Lane(ours.clone())));
        lane.0 = ours;
        Ok(Some(self.table.saving(&lane)))
    }
}
