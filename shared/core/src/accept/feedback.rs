//! Acts on what SES reports: updates the message, and the suppression list.

use std::sync::Arc;

use tocsin_domain::{
    address::Address,
    feedback::Feedback,
    message::{Message, Status},
    preferences::Suppression,
    scope::TenantScope,
    time::Clock,
};
use tocsin_store::{RecordStore, Result, StoreError, SuppressionStore};

use crate::Resources;

pub(super) struct FeedbackHandler {
    records: RecordStore,
    suppressions: SuppressionStore,
    clock: Arc<dyn Clock>,
}

impl FeedbackHandler {
    pub fn new(resources: &Resources) -> Self {
        FeedbackHandler {
            records: resources.store.records.clone(),
            suppressions: resources.store.suppressions.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Harmless to repeat.
    pub async fn apply(&self, feedback: &Feedback) -> Result<()> {
        let mut record = match feedback.message {
            Some(id) => self.records.find_message(&TenantScope::All, id).await?,
            None => None,
        };
        if let Some((cause, addresses)) = &feedback.suppress {
            // About an email that cannot be traced to a tenant, it holds for all.
            let tenant = match (&record, feedback.message) {
                (Some(record), _) => Some(record.event.tenant.clone()),
                (None, Some(id)) => self.records.tenant_of(id).await?,
                (None, None) => None,
            };
            for address in addresses.iter().take(50).filter_map(|it| Address::email(it).ok()) {
                let entry = Suppression::new(
                    tenant.as_deref(),
                    &address,
                    *cause,
                    &feedback.detail,
                    self.clock.now(),
                );
                self.suppressions.add(&entry).await?;
            }
        }
        let Some(record) = &mut record else { return Ok(()) };
        let mut is_early = false;
        let note = |message: &mut Message| {
            // Writing now would take the attempt from its owner.
            is_early = message.status() == Status::Sending;
            !is_early && message.note_feedback(self.clock.now(), feedback)
        };
        self.records.update_message(record, note).await?;
        if is_early {
            Err(StoreError::Busy("note feedback on an attempt under way"))
        } else {
            Ok(())
        }
    }
}
