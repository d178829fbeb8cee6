//! Whether a message's time has come, has passed, or depends on how others fared.

use super::{Pipeline, Shift, clear::Stop};
use crate::{
    clock::{HOUR, SECOND, Time},
    event::Record,
    id::MessageId,
    message::{Follows, Message, Reason, Status},
    store::{Kind, Result, Stored},
};

impl Shift<'_> {
    pub(super) async fn respect_timing(
        &self,
        message: &Message,
        may_wait: bool,
    ) -> Result<(), Stop> {
        let (terms, now) = (&message.intent.terms, self.now());
        if let Some(expired) = terms.expires.filter(|expires| *expires <= now) {
            return Err(Stop::skip(Reason::Expired, format!("at {expired}")));
        }
        if !may_wait {
            return Ok(());
        }
        if let Some((why, until)) = message.postponement().filter(|(_, until)| now < *until) {
            return Err(Stop::Wait(why, until));
        }
        match &terms.follows {
            // Once it has been attempted, it is no longer in question.
            Some(follows) if message.attempts().is_empty() => {
                self.respect_predecessors(message, follows).await
            }
            _ => Ok(()),
        }
    }

    async fn respect_predecessors(&self, message: &Message, follows: &Follows) -> Result<(), Stop> {
        // Before the read, which may be slow: what it shows is only known to hold from then.
        let asked = self.now();
        let rows = self
            .table
            .rows(follows.messages.iter().map(|id| Kind::of_message(*id)).collect::<Vec<_>>())
            .await?;
        let records =
            rows.values().map(|row| row.decode::<Record>()).collect::<Result<Vec<_>>>()?;
        let earlier: Vec<_> = records.iter().map(|record| record.message()).collect();
        let unneeded = |why| Err(Stop::skip(Reason::NotNeeded, why));
        let later = || self.look_again(message, Reason::Following);
        let why = Reason::Following.because(match follows.unread_after {
            Some(_) => "it goes only if an earlier message stays unread",
            None => "it goes only if an earlier message does not get through",
        });
        let wait = |until| Err(Stop::Wait(why.clone(), until));
        // The rest are still being recorded, or else have expired long ago.
        if earlier.len() < follows.messages.len() && self.now().since(message.created) < HOUR * 24 {
            return wait(later());
        }
        let is_withdrawn = |earlier: &&Message| {
            earlier.ended_at().is_some() && !earlier.missed() && earlier.status() != Status::Sent
        };

        let Some(after) = follows.unread_after else {
            return match earlier.iter().find(|earlier| !earlier.missed()) {
                _ if earlier.iter().any(|earlier| earlier.status() == Status::Sent) => {
                    unneeded("an earlier message was sent")
                }
                _ if earlier.iter().any(is_withdrawn) => {
                    unneeded("an earlier message was not meant to be sent")
                }
                Some(_) => wait(later()),
                None => Ok(()),
            };
        };
        if earlier.iter().any(|earlier| earlier.read_at().is_some()) {
            return unneeded("an earlier message was read");
        }
        if earlier.iter().all(is_withdrawn) {
            return unneeded("no earlier message was meant to be sent");
        }
        // The time to read it runs from when it could first have been read.
        let began = |earlier: &&Message| {
            earlier
                .attempts()
                .first()
                .map(|first| first.started)
                .or(earlier.ended_at().filter(|_| earlier.missed()))
        };
        match earlier.iter().filter_map(began).min().map(|began| began + after.0) {
            Some(due) if due <= asked => Ok(()),
            Some(due) => wait(due),
            None => wait(later().min(self.now() + after.0)),
        }
    }

    /// For a message that expects to be woken, in case it is not: ever less often.
    pub(super) fn look_again(&self, message: &Message, reason: Reason) -> Time {
        let now = self.now();
        now + (now.since(message.waiting_since(&[reason]).unwrap_or(now)) / 2)
            .clamp(SECOND * 30, HOUR)
    }
}

impl Pipeline {
    pub(super) async fn wake_fallback(&self, id: MessageId) -> Result<()> {
        match self.table.get(&Kind::of_message(id)).await? {
            Some(mut fallback) => self.wake(&mut fallback, Reason::Following).await,
            None => Ok(()),
        }
    }

    /// Writes it even if it is due already: it may be about to start waiting, and must lose.
    pub(super) async fn wake(
        &self,
        record: &mut Stored<Record>,
        waiting_for: Reason,
    ) -> Result<()> {
        let wake = |message: &mut Message| {
            let is_waiting = message.status() == Status::Pending
                && message.why().is_none_or(|why| why.reason == waiting_for);
            if is_waiting {
                message.wake(self.now());
            }
            is_waiting
        };
        self.table.update_message(record, wake).await
    }
}
