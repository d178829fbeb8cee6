//! Digests. Each event has a message of its own, which waits on a roster for the length of the window.
//! The first to come due carries the digest: it absorbs the others, in transactions that end them as
//! they are added to it. So each event is in exactly one digest, whoever flushes, and however often.

use super::{Shift, clear::Stop, tolerate};
use crate::{
    clock::{HOUR, SECOND, Time},
    event::Record,
    message::{Carried, Message, Reason, Status},
    store::{Item, Member, Race, Stored},
};

/// What is left over goes into the next digest.
const MAX_EVENTS: usize = 500;
const MAX_BYTES: usize = 4 << 20;

/// How many are absorbed by one transaction.
const STEP: usize = 50;

fn is_gathering(message: &Message) -> bool {
    message.status() == Status::Pending
        && message.carried.as_ref().is_none_or(|carried| !carried.sealed)
}

fn is_closed(message: &Message, now: Time) -> bool {
    message.intent.terms.not_before.is_none_or(|closes| closes <= now)
}

impl Shift<'_> {
    pub(super) async fn gather_digest(
        &self,
        record: &mut Stored<Record>,
        may_wait: bool,
    ) -> Result<(), Stop> {
        let Some(ours) =
            self.pipeline.digest_member(record).filter(|_| is_gathering(record.message()))
        else {
            return Ok(());
        };
        let closes = record.message().intent.terms.not_before.unwrap_or_default();
        let is_earlier = |member: &Member| member.key() < ours.key();
        if may_wait
            && record.message().carried.is_none()
            && self.pipeline.first_on(&ours.roster, is_earlier, is_gathering).await?.is_some()
        {
            let why = Reason::Digest.because("an earlier event's message carries the digest");
            let wait = (self.now().since(closes) / 2).clamp(SECOND * 10, HOUR);
            return Err(Stop::Wait(why, self.now() + wait));
        }

        let size = |message: &Message| {
            message.intent.terms.digest.as_ref().map_or(0, |digest| digest.bytes)
        };
        let mut roster = self.table.read(self.table.roster(&ours.roster), None, STEP);
        loop {
            let rows: Vec<_> =
                roster.take(STEP).await?.into_iter().filter_map(|hit| hit.row).collect();
            let members =
                rows.iter().map(|row| row.decode::<Member>()).collect::<Result<Vec<_>, _>>()?;
            let others = self
                .table
                .rows(members.iter().map(|member| member.record.clone()).collect::<Vec<_>>())
                .await?;

            let mut carried = record
                .message()
                .carried
                .clone()
                .unwrap_or(Carried { bytes: size(record.message()), ..Carried::default() });
            carried.sealed = members.len() < STEP;
            let (mut writes, mut leaving, mut left_over) = (Vec::new(), Vec::new(), None);
            for member in members.iter().filter(|member| member.record != ours.record) {
                let other =
                    others.get(&member.record).map(|row| row.decode::<Record>()).transpose()?;
                let Some(mut other) =
                    other.filter(|other| other.message.as_ref().is_some_and(is_gathering))
                else {
                    leaving.push(member.key());
                    continue;
                };
                let is_full = carried.events.len() + 1 == MAX_EVENTS
                    || carried.bytes + size(other.message()) > MAX_BYTES;
                if is_full || other.message().created > closes {
                    (carried.sealed, left_over) = (true, Some(other));
                    break;
                }
                if other.message().carried.is_none() {
                    carried.events.push(other.event.key());
                    carried.bytes += size(other.message());
                    let carrier = record.message().intent.id;
                    let why = Reason::Digested.because(format!("into message {carrier}"));
                    other.message_mut().digested_into = Some(carrier);
                    other.message_mut().end(self.now(), Status::Skipped, why);
                    writes.push(self.table.saving_marked(&other).await?);
                    leaving.push(member.key());
                }
            }

            let sealed = carried.sealed;
            record.message_mut().carried = Some(carried);
            if let Race::Lost(current) = self.table.save_with(record, writes).await? {
                return Err(Stop::Lost(current));
            }
            leaving.extend(sealed.then(|| ours.key()));
            futures_util::future::try_join_all(leaving.iter().map(|key| self.table.delete(key)))
                .await?;
            if let Some(mut next) = left_over.filter(|next| is_closed(next.message(), self.now())) {
                tolerate(
                    "wake the next digest",
                    self.pipeline.wake(&mut next, Reason::Digest).await,
                );
            }
            if sealed {
                return Ok(());
            }
        }
    }
}
