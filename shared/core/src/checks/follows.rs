//! Fallbacks and escalations: whether the messages that one follows have left it anything to do.

use async_trait::async_trait;
use tocsin_domain::{
    message::{Message, Reason, Status},
    time::{DAY, Time},
};
use tocsin_store::{RecordStore, Result};

use super::{Blocked, Candidate, Check};
use crate::Resources;

pub(super) struct IsStillNeeded {
    records: RecordStore,
}

impl IsStillNeeded {
    pub fn new(resources: &Resources) -> Self {
        IsStillNeeded { records: resources.store.records.clone() }
    }
}

#[async_trait]
impl Check for IsStillNeeded {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let message = candidate.message();
        // Once it has been attempted, it is no longer in question.
        let follows =
            message.spec.options.follows.as_ref().filter(|_| message.attempts().is_empty());
        let Some(follows) = follows else { return Ok(()) };
        // Before the read, which may be slow: what it shows is only known to hold from then.
        let asked = candidate.now();
        let records = self.records.siblings(&follows.messages).await?;
        let earlier: Vec<_> = records.iter().map(|record| record.message()).collect();

        let why = Reason::Following.because(match follows.unread_after {
            Some(_) => "it goes only if an earlier message stays unread",
            None => "it goes only if an earlier message does not get through",
        });
        let later = candidate.look_again(Reason::Following);
        // The rest are still being recorded, or else have expired long ago.
        if earlier.len() < follows.messages.len() && candidate.now().since(message.created) < DAY {
            return Err(Blocked::Wait(why, later));
        }
        let wait = match follows.unread_after {
            None => fallback_must_wait(&earlier)?.then_some(later),
            Some(after) => match readable_since(&earlier)? {
                Some(since) => Some(since + after.0).filter(|due| asked < *due),
                None => Some(later.min(candidate.now() + after.0)),
            },
        };
        wait.map_or(Ok(()), |until| Err(Blocked::Wait(why, until)))
    }
}

/// It ended unsent, and was meant to.
fn is_withdrawn(message: &&Message) -> bool {
    message.ended_at().is_some() && !message.missed() && message.status() != Status::Sent
}

fn fallback_must_wait(earlier: &[&Message]) -> Result<bool, Blocked> {
    if earlier.iter().any(|earlier| earlier.status() == Status::Sent) {
        return Err(Blocked::skip(Reason::NotNeeded, "an earlier message was sent"));
    }
    if earlier.iter().any(is_withdrawn) {
        return Err(Blocked::skip(
            Reason::NotNeeded,
            "an earlier message was not meant to be sent",
        ));
    }
    Ok(!earlier.iter().all(|earlier| earlier.missed()))
}

/// When one of them could first have been read, which is when an escalation's time begins.
fn readable_since(earlier: &[&Message]) -> Result<Option<Time>, Blocked> {
    if earlier.iter().any(|earlier| earlier.read_at().is_some()) {
        return Err(Blocked::skip(Reason::NotNeeded, "an earlier message was read"));
    }
    if earlier.iter().all(is_withdrawn) {
        return Err(Blocked::skip(Reason::NotNeeded, "no earlier message was meant to be sent"));
    }
    let began = |earlier: &&Message| {
        let started = earlier.attempts().first().map(|first| first.started);
        started.or(earlier.ended_at().filter(|_| earlier.missed()))
    };
    Ok(earlier.iter().filter_map(began).min())
}
