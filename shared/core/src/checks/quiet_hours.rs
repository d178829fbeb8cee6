//! Whether the recipient may be disturbed now.

use async_trait::async_trait;
use tocsin_domain::message::Reason;
use tocsin_store::Result;

use super::{Blocked, Candidate, Check};

pub(super) struct OutsideQuietHours;

#[async_trait]
impl Check for OutsideQuietHours {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let person = candidate.person();
        let spec = &candidate.message().spec;
        let applies = spec.channel.spec().has_quiet_hours && !spec.options.urgent;
        let Some(hours) = person.recipient.quiet_hours.as_ref().filter(|_| applies) else {
            return Ok(());
        };
        let zone =
            person.zone().map_err(|problem| Blocked::fail(Reason::InvalidRecipient, problem))?;
        match hours.until(candidate.now(), &zone) {
            Some(end) => {
                Err(Blocked::Wait(Reason::QuietHours.because("the recipient's quiet hours"), end))
            }
            None => Ok(()),
        }
    }
}
