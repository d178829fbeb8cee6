//! Whether a message's time has come, or has passed.

use async_trait::async_trait;
use jiff::tz::TimeZone;
use tocsin_domain::{
    message::{Reason, Window},
    record::Record,
};
use tocsin_store::Result;

use super::{Blocked, Candidate, Check, recipient::FindRecipient};
use crate::Resources;

/// Its delay, its `send_at`, and the window of its digest.
pub(super) struct TimeHasCome {
    people: FindRecipient,
}

impl TimeHasCome {
    pub fn new(resources: &Resources) -> Self {
        TimeHasCome { people: FindRecipient::new(resources) }
    }

    /// The zone is read each time, so a message follows someone who moves while it waits.
    async fn window(&self, record: &Record) -> Result<Window, Blocked> {
        let Some(timing) = &record.message().spec.options.local else {
            return Ok(record.message().window());
        };
        // A recipient who is unknown now may be stored by then. If not, a later check says so.
        let zone = match self.people.person(record).await {
            Ok(person) => person.zone().unwrap_or(TimeZone::UTC),
            Err(Blocked::End(..)) => TimeZone::UTC,
            Err(broken) => return Err(broken),
        };
        Ok(timing.in_zone(&zone))
    }
}

#[async_trait]
impl Check for TimeHasCome {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let message = candidate.message();
        if message.carries_others()
            || (message.spec.options.local.is_some() && !message.attempts().is_empty())
        {
            return Ok(());
        }
        let window = self.window(candidate.record).await?;
        let now = candidate.now();
        let why = message.held_by(window, now);
        let has_wait =
            message.spec.options.not_before.is_some() || message.spec.options.local.is_some();
        // Someone who changes zone may find the time already past, which must not cost them the message.
        let options = candidate.options_mut();
        let is_escalation = options.follows.as_ref().is_some_and(|it| it.unread_after.is_some());
        if let Some(lifetime) = options.lifetime.filter(|_| !is_escalation) {
            options.expires = options.expires.max(Some(window.expiry_counts_from + lifetime.0));
        }
        let has_expired = options.expires.is_some_and(|at| at <= now);
        if has_wait && now < window.closes && !has_expired {
            return Err(Blocked::Wait(why, window.closes));
        }
        candidate.turn = Some(window.closes);
        Ok(())
    }
}

pub(super) struct NotExpired;

#[async_trait]
impl Check for NotExpired {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let (turn, now) = (candidate.turn, candidate.now());
        let options = candidate.options_mut();
        if let Some((turn, lifetime)) = turn.zip(options.lifetime) {
            options.expires.get_or_insert(turn + lifetime.0);
        }
        match options.expires {
            Some(expired) if expired <= now => {
                Err(Blocked::skip(Reason::Expired, format!("at {expired}")))
            }
            _ => Ok(()),
        }
    }
}
