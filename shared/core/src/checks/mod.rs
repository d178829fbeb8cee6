//! The one ordered list of checks that decides whether a message goes, waits or ends.
//!
//! It is run anew before each attempt, so a retry or a replay respects what has changed since. Dry
//! runs and previews run the same list, and `why` tells the reasons that it gave. docs/timing.md
//! explains its stages.

mod audience;
mod breaker;
mod cancellation;
mod candidate;
mod delivery;
mod digest;
mod follows;
mod order;
mod pause;
mod preferences;
mod provider;
mod quiet_hours;
mod rate_limit;
mod recipient;
mod render;
mod suppression;
mod throttle;
mod timing;

use std::sync::Arc;

use CheckKind::*;
use async_trait::async_trait;
pub(crate) use breaker::{Breakers, SharedBreaker};
pub(crate) use candidate::{Blocked, Candidate, Mode, ReadyToSend, Route};
use tocsin_domain::{
    message::{Reason, Status},
    provider::Providers,
};
use tocsin_store::{RecordStore, Result};

use crate::Resources;

#[async_trait]
trait Check: Send + Sync {
    /// `Ok` lets the message on to the next check.
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked>;
}

/// What a check can do, which decides who runs it.
#[derive(Clone, Copy, PartialEq)]
enum CheckKind {
    /// It can end a message, and writes nothing itself.
    Ends,
    /// It waits for the message's turn, as its rule asks. An operator's attempt skips it.
    Waits,
    /// It holds back a message whose turn has come. An operator's attempt skips it.
    Holds,
    /// It changes the table or uses something up, so a dry run skips it.
    Writes,
    /// It puts a digest together. In a dry run it only reads.
    Gathers,
}

pub(crate) struct Checks {
    list: Vec<(CheckKind, Arc<dyn Check>)>,
    digests: Arc<digest::GatherDigest>,
    records: RecordStore,
}

impl Checks {
    pub fn new(resources: &Resources, providers: Providers, breakers: Arc<Breakers>) -> Self {
        let digests = Arc::new(digest::GatherDigest::new(resources));
        let list: Vec<(_, Arc<dyn Check>)> = vec![
            (Writes, Arc::new(cancellation::JoinCancelRoster::new(resources))),
            (Ends, Arc::new(cancellation::NotCancelled::new(resources))),
            (Waits, Arc::new(timing::TimeHasCome::new(resources))),
            (Waits, Arc::new(follows::IsStillNeeded::new(resources))),
            (Ends, Arc::new(timing::NotExpired)),
            (Waits, Arc::new(digest::IsFirstInDigest::new(resources))),
            (Holds, Arc::new(pause::NotPaused::new(resources))),
            (Ends, Arc::new(digest::UseNewestRecipient::new(resources))),
            (Ends, Arc::new(recipient::FindRecipient::new(resources))),
            (Ends, Arc::new(audience::IsInAudience::new(resources))),
            (Ends, Arc::new(audience::NotRead::new(resources))),
            (Ends, Arc::new(recipient::HasAddress::new(resources))),
            (Ends, Arc::new(preferences::IsWanted::new(resources))),
            (Ends, Arc::new(suppression::NotSuppressed::new(resources))),
            (Holds, Arc::new(quiet_hours::OutsideQuietHours)),
            (Ends, Arc::new(render::Renderer::new(resources))),
            (Ends, Arc::new(order::NotSuperseded::new(resources))),
            (Ends, Arc::new(throttle::WithinThrottle::new(resources))),
            (Writes, Arc::new(order::TakeLane::new(resources))),
            (Writes, Arc::new(provider::ChooseProvider::new(resources, providers, breakers))),
            (Gathers, digests.clone()),
            (Writes, Arc::new(delivery::MakeDelivery::new(resources))),
        ];
        Checks { list, digests, records: resources.store.records.clone() }
    }

    /// Runs the checks that apply to the candidate, up to the first that blocks it.
    pub async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        match (candidate.is_dry_run, candidate.mode) {
            (true, Mode::Operator) => self.pass(&[Ends, Gathers], candidate).await,
            (true, Mode::Usual) => {
                // That a message would never go matters more than that it would first wait.
                self.pass(&[Ends, Gathers], candidate).await?;
                self.pass(&[Waits, Holds], candidate).await
            }
            (false, Mode::Operator) => self.pass(&[Ends, Writes, Gathers], candidate).await,
            (false, Mode::Usual) => {
                let result = self.pass(&[Ends, Waits, Holds, Writes, Gathers], candidate).await;
                self.mind_fallbacks(result, candidate).await
            }
        }
    }

    async fn pass(
        &self,
        kinds: &[CheckKind],
        candidate: &mut Candidate<'_>,
    ) -> Result<(), Blocked> {
        for (place, (kind, check)) in
            self.list.iter().enumerate().filter(|(_, it)| kinds.contains(&it.0))
        {
            match check.run(candidate).await {
                Err(hold @ Blocked::Wait(..)) if *kind == Holds && !candidate.is_dry_run => {
                    self.count_while_held(place, candidate).await?;
                    return Err(hold);
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// A throttle counts a message when it would have gone, so that a hold does not change which pass.
    /// If anything else would have stopped it, that is asked again when the hold is over.
    async fn count_while_held(
        &self,
        place: usize,
        candidate: &mut Candidate<'_>,
    ) -> Result<(), Blocked> {
        if candidate.message().spec.options.throttle.is_none() || candidate.message().is_gathering()
        {
            return Ok(());
        }
        for (_, check) in self.list[place..].iter().filter(|(kind, _)| *kind == Ends) {
            match check.run(candidate).await {
                Ok(()) => {}
                Err(Blocked::End(_, why)) if why.reason != Reason::OverLimit => break,
                Err(Blocked::Wait(..)) => break,
                Err(blocked) => return Err(blocked),
            }
        }
        Ok(())
    }

    /// A message gives way to a fallback only if that can reach the recipient.
    async fn mind_fallbacks(
        &self,
        result: Result<(), Blocked>,
        candidate: &mut Candidate<'_>,
    ) -> Result<(), Blocked> {
        if candidate.message().spec.options.wakes.is_empty() {
            return result;
        }
        let could_give_way = match &result {
            Ok(()) => candidate.message().may_give_way(),
            Err(Blocked::Hold(..)) => true,
            // It ends anyway, but a digest must first take in the events that its fallback is to carry.
            Err(Blocked::End(status, why)) => {
                let is_missed = why.reason.is_unreachable()
                    || (*status == Status::Failed && why.reason != Reason::Template);
                is_missed && candidate.message().is_gathering()
            }
            Err(_) => false,
        };
        if !could_give_way || !self.has_fallback(candidate).await? {
            return result;
        }
        let ending = match result {
            Ok(()) => {
                candidate.gives_way = true;
                return Ok(());
            }
            Err(Blocked::Hold(why, _)) => Blocked::End(Status::Failed, why),
            Err(ending) => ending,
        };
        self.digests.gather_unsent(candidate).await?;
        Err(ending)
    }

    async fn has_fallback(&self, candidate: &Candidate<'_>) -> Result<bool> {
        for mut record in self.records.siblings(&candidate.message().spec.options.wakes).await? {
            if !record.message().is_unfinished() {
                continue;
            }
            let mut fallback = candidate.other(&mut record, candidate.event);
            let mut result = self.pass(&[Ends], &mut fallback).await;
            if result.is_ok() {
                result = self.pass(&[Waits], &mut fallback).await;
            }
            match result {
                Err(Blocked::Broken(error)) => return Err(error),
                Err(Blocked::End(..)) => {}
                _ => return Ok(true),
            }
        }
        Ok(false)
    }
}
