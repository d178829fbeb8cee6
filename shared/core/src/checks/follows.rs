//! Fallbacks and escalations: whether the messages that one follows have left it anything to do.

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_catalog::Catalog;
use tocsin_domain::{
    message::{Follows, Message, Reason, Status},
    record::Record,
    time::{DAY, Period, Time},
};
use tocsin_store::Result;

use super::{Blocked, Candidate, Check};
use crate::{Resources, rosters::Rosters};

pub(super) struct IsStillNeeded {
    rosters: Rosters,
    catalog: Arc<Catalog>,
}

impl IsStillNeeded {
    pub fn new(resources: &Resources) -> Self {
        IsStillNeeded { rosters: Rosters::new(resources), catalog: resources.catalog.clone() }
    }
}

#[async_trait]
impl Check for IsStillNeeded {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let message = candidate.message();
        // Once it has been attempted, it is no longer in question.
        let is_in_question = message.attempts().is_empty() && !message.carries_others();
        let Some(follows) = message.spec.options.follows.clone().filter(|_| is_in_question) else {
            return Ok(());
        };
        // Before the read, which may be slow: what it shows is only known to hold from then.
        let asked = candidate.now();
        let earlier = self.rosters.carriers_of(&follows.messages).await?;
        // Any that are missing are still being recorded, or else have expired long ago.
        let is_whole =
            earlier.len() == follows.messages.len() || asked.since(message.created) >= DAY;
        let later = candidate.look_again(Reason::Following);

        let Some(Period(after)) = follows.unread_after else {
            if !is_whole || fallback_must_wait(&earlier)? {
                return Err(match message.spec.options.expires.filter(|at| *at <= asked) {
                    Some(expired) => Blocked::skip(Reason::Expired, format!("at {expired}")),
                    None => Blocked::Wait(
                        Reason::Following
                            .because("it goes only if an earlier message does not get through"),
                        later,
                    ),
                });
            }
            candidate.turn =
                earlier.iter().filter_map(Message::ended_at).chain(candidate.turn).max();
            return Ok(());
        };

        count_expiry_from_turn(candidate.record, &follows);
        if earlier.iter().any(|earlier| earlier.read_at().is_some()) {
            return Err(Blocked::skip(Reason::NotNeeded, "an earlier message was read"));
        }
        let turn = match follows.turn {
            None if is_whole => readable_since(&earlier)?.map(|since| since + after),
            known => known,
        };
        candidate.options_mut().follows = Some(Follows { turn, ..follows });
        let until = match turn {
            Some(turn) if turn <= asked => {
                candidate.turn = Some(turn);
                return Ok(());
            }
            // A message that was read must be seen before it expires.
            Some(turn) => turn.min(asked + self.catalog.settings.retention() / 2),
            None => later.min(asked + after),
        };
        Err(Blocked::Wait(
            Reason::Following.because("it goes only if an earlier message stays unread"),
            until,
        ))
    }
}

/// An escalation of format 1 has the expiry of the messages that it follows.
fn count_expiry_from_turn(record: &mut Record, follows: &Follows) {
    let happened = record.event.time.unwrap_or(record.created());
    let options = &mut record.message_mut().spec.options;
    if let Some(expires) = options.expires.take_if(|_| follows.turn.is_none()) {
        options.lifetime = Some(Period(expires.since(options.not_before.unwrap_or(happened))));
    }
}

/// It ended unsent, and was meant to.
fn is_withdrawn(message: &Message) -> bool {
    message.ended_at().is_some() && !message.missed() && message.status() != Status::Sent
}

/// A fallback that is refused on its own channel leaves the way open for the next one.
fn is_passed_over(message: &Message) -> bool {
    let reason = message.why().map(|why| why.reason);
    message.missed()
        || (message.spec.options.follows.is_some()
            && matches!(reason, Some(Reason::OptedOut | Reason::OverLimit)))
}

fn fallback_must_wait(earlier: &[Message]) -> Result<bool, Blocked> {
    if earlier.iter().any(|earlier| earlier.status() == Status::Sent) {
        return Err(Blocked::skip(Reason::NotNeeded, "an earlier message was sent"));
    }
    if earlier.iter().any(|earlier| is_withdrawn(earlier) && !is_passed_over(earlier)) {
        return Err(Blocked::skip(
            Reason::NotNeeded,
            "an earlier message was not meant to be sent",
        ));
    }
    Ok(!earlier.iter().all(is_passed_over))
}

/// When one of them could first have been read, which is when an escalation's time begins.
fn readable_since(earlier: &[Message]) -> Result<Option<Time>, Blocked> {
    if earlier.iter().all(is_withdrawn) {
        return Err(Blocked::skip(Reason::NotNeeded, "no earlier message was meant to be sent"));
    }
    let began = |earlier: &Message| {
        let started = earlier.attempts().first().map(|first| first.started);
        started.or(earlier.ended_at().filter(|_| earlier.missed()))
    };
    Ok(earlier.iter().filter_map(began).min())
}
