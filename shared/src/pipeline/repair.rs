//! What an operator can do to one message.

use super::{Pipeline, Shift, attempt::Caller};
use crate::{
    clock::MINUTE,
    event::Record,
    message::{Retry, RetryRefused, Status},
    store::{Result, Stored},
};

impl Shift<'_> {
    /// Attempts a message now, at the request of the key `by`.
    pub async fn retry_now(
        &self,
        record: &mut Stored<Record>,
        by: &str,
        force: bool,
    ) -> Result<Result<(), RetryRefused>> {
        let (now, event) = (self.now(), self.pipeline.event_of(record).await?);
        let message = record.message_mut();
        if message.status() == Status::Sending && message.is_due(now) {
            message.abandon(now, self.pipeline.catalog.settings.schedule(), 0.0);
        }
        if let Err(refused) = message.retry(now, by, Retry::Once { force }) {
            return Ok(Err(refused));
        }
        let race = self.attempt(record, &event, Caller::Operator).await?;
        Ok(if race.won() { Ok(()) } else { Err(RetryRefused::UnderWay) })
    }
}

impl Pipeline {
    /// Gives a failed message its whole schedule again. False if it is not failed any more.
    pub async fn reopen(&self, record: &mut Stored<Record>, by: &str) -> Result<bool> {
        let message = record.message_mut();
        let is_reopened = message.status() == Status::Failed
            && message.retry(self.now(), by, Retry::Afresh).is_ok();
        if message.intent.order.is_some() {
            // Gives the rest of its lane time to be reopened, so that it supersedes none of them.
            message.wake(self.now() + MINUTE);
        }
        if !is_reopened || !self.table.save(record).await?.won() {
            return Ok(false);
        }
        self.join_rosters(record).await?;
        Ok(true)
    }

    pub async fn mark_read(&self, record: &mut Stored<Record>) -> Result<()> {
        self.table.update_message(record, |message| message.mark_read(self.now())).await
    }
}
