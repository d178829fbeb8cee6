//! The one ordered list of checks that decides whether a message goes, waits or ends.
//!
//! It is run anew before each attempt, so a retry or a replay respects what has changed since. Dry
//! runs and previews run the same list, and `why` tells the reasons that it gave.

mod address;
mod breaker;
mod cancellation;
mod candidate;
mod digest;
mod follows;
mod order;
mod pause;
mod preferences;
mod provider;
mod quiet_hours;
mod rate_limit;
mod render;
mod suppression;
mod throttle;
mod timing;

use std::sync::Arc;

use async_trait::async_trait;
pub(crate) use breaker::{Breakers, SharedBreaker};
pub(crate) use candidate::{Blocked, Candidate, Mode, ReadyToSend, Route};
use tocsin_domain::provider::Providers;
use tocsin_store::Result;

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
    /// It only puts a message off, so an operator's attempt skips it.
    Waits,
    /// It changes the table or uses something up, so a dry run skips it.
    Writes,
}

pub(crate) struct Checks(Vec<(CheckKind, Box<dyn Check>)>);

impl Checks {
    pub fn new(resources: &Resources, providers: Providers, breakers: Arc<Breakers>) -> Self {
        use CheckKind::*;
        Checks(vec![
            (Writes, Box::new(cancellation::JoinCancelRoster::new(resources))),
            (Ends, Box::new(cancellation::NotCancelled::new(resources))),
            (Ends, Box::new(timing::NotExpired)),
            (Waits, Box::new(timing::DelayIsOver)),
            (Waits, Box::new(follows::IsStillNeeded::new(resources))),
            (Waits, Box::new(pause::NotPaused::new(resources))),
            (Writes, Box::new(digest::GatherDigest::new(resources))),
            (Ends, Box::new(address::HasAddress::new(resources))),
            (Ends, Box::new(preferences::IsWanted::new(resources))),
            (Ends, Box::new(suppression::NotSuppressed::new(resources))),
            (Waits, Box::new(quiet_hours::OutsideQuietHours)),
            (Ends, Box::new(render::Renders::new(resources))),
            (Ends, Box::new(order::NotSuperseded::new(resources))),
            (Writes, Box::new(order::TakeLane::new(resources))),
            (Ends, Box::new(throttle::WithinThrottle::new(resources))),
            (Writes, Box::new(provider::ChooseProvider::new(resources, providers, breakers))),
        ])
    }

    /// Runs the checks that apply in the candidate's mode, up to the first that blocks it.
    pub async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        use CheckKind::*;
        let passes: &[&[CheckKind]] = match candidate.mode {
            Mode::Usual => &[&[Ends, Waits, Writes]],
            Mode::Operator => &[&[Ends, Writes]],
            // That a message would never go matters more than that it would first wait.
            Mode::DryRun => &[&[Ends], &[Waits]],
        };
        for kinds in passes {
            for (kind, check) in &self.0 {
                if kinds.contains(kind) {
                    check.run(candidate).await?;
                }
            }
        }
        Ok(())
    }
}
