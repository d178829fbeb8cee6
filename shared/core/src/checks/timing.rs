//! Whether a message's time has come, or has passed.

use async_trait::async_trait;
use tocsin_domain::message::Reason;
use tocsin_store::Result;

use super::{Blocked, Candidate, Check};

pub(super) struct NotExpired;

#[async_trait]
impl Check for NotExpired {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        match candidate.message().spec.options.expires {
            Some(expired) if expired <= candidate.now() => {
                Err(Blocked::skip(Reason::Expired, format!("at {expired}")))
            }
            _ => Ok(()),
        }
    }
}

/// Also the window of a digest.
pub(super) struct DelayIsOver;

#[async_trait]
impl Check for DelayIsOver {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        match candidate.message().postponement() {
            Some((why, until)) if candidate.now() < until => Err(Blocked::Wait(why, until)),
            _ => Ok(()),
        }
    }
}
