//! Acts on what SES reports: updates the message, and the suppression list.

use super::Pipeline;
use crate::{
    event::Record,
    intake::Feedback,
    message::Status,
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
            let tenant = record.as_ref().map(|record| record.event.tenant.as_str());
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
        let note = |record: &mut Record| {
            // Writing now would take the attempt from its owner.
            is_early = record.message().status() == Status::Sending;
            !is_early && record.message_mut().hear(self.now(), feedback)
        };
        self.table.update(record, note).await?;
        if is_early {
            Err(StoreError::Busy("note feedback on an attempt under way"))
        } else {
            Ok(())
        }
    }
}
