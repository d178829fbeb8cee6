//! Whether the address is on the suppression list. An operator may try an endpoint that is gone.

use async_trait::async_trait;
use tocsin_domain::{message::Reason, preferences::SuppressionCause};
use tocsin_store::{Result, SuppressionStore};

use super::{Blocked, Candidate, Check, Mode};
use crate::Resources;

pub(super) struct NotSuppressed {
    suppressions: SuppressionStore,
}

impl NotSuppressed {
    pub fn new(resources: &Resources) -> Self {
        NotSuppressed { suppressions: resources.store.suppressions.clone() }
    }
}

#[async_trait]
impl Check for NotSuppressed {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        if !candidate.message().spec.channel.spec().has_suppressions {
            return Ok(());
        }
        let entry = match candidate.suppression.take() {
            Some(read) => read,
            None => {
                self.suppressions
                    .affecting(&candidate.record.event.tenant, &candidate.to().fingerprint())
                    .await?
            }
        };
        let Some(entry) = entry else { return Ok(()) };
        match entry.cause {
            SuppressionCause::Gone if candidate.mode == Mode::Operator => {
                candidate.probed_suppression = Some(entry.into_value());
                Ok(())
            }
            SuppressionCause::Gone => {
                Err(Blocked::fail(Reason::EndpointDisabled, format!("since {}", entry.at)))
            }
            cause => Err(Blocked::skip(Reason::Suppressed, format!("{cause} at {}", entry.at))),
        }
    }
}
