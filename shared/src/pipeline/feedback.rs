//! Acts on what SES reports: updates the message, and the suppression list.

use super::Pipeline;
use crate::{
    intake::Feedback,
    message::{Message, Status},
    preferences::Suppression,
    recipient::Address,
    store::{Result, StoreError},
};

impl Pipeline {
    /// Harmless to repeat.
    pub(super) async fn heed(&self, feedback: &Feedback) -> Result<()> {
        let mut record = match feedback.message {
            Some(id) => self.table.find_message(id).await?,
            None => None,
        };
        if let Some((cause, addresses)) = &feedback.suppress {
            // About an email that cannot be traced to a tenant, it holds for all.
            let purged = match feedback.message.filter(|_| record.is_none()) {
                Some(id) => self.table.ledgers_behind(id).await?.pop(),
                None => None,
            };
            let tenant = record.as_ref().or(purged.as_ref()).map(|it| it.event.tenant.as_str());
            for address in
                addresses.iter().take(50).filter_map(|address| Address::email(address).ok())
            {
                self.table
                    .put(&Suppression::new(tenant, &address, *cause, &feedback.detail, self.now()))
                    .await?;
            }
        }
        let Some(record) = &mut record else { return Ok(()) };
        let mut is_early = false;
        let note = |message: &mut Message| {
            // Writing now would take the attempt from its owner.
            is_early = message.status() == Status::Sending;
            !is_early && message.hear(self.now(), feedback)
        };
        self.table.update_message(record, note).await?;
        if is_early {
            Err(StoreError::Busy("note feedback on an attempt under way"))
        } else {
            Ok(())
        }
    }
}
