//! An operator's request to try a message again.

use super::{MAX_HISTORY, Message, State, Status, Step};
use crate::time::Time;

/// What an operator asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retry {
    /// One attempt. `force` allows it for a message that was sent.
    Once { force: bool },
    /// The whole schedule again.
    Afresh,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RetryRefused {
    #[error("this message was sent; only a forced retry sends it again")]
    Sent,
    #[error("this message is in the inbox, which never repeats")]
    InInbox,
    #[error("this message went out in a digest; retry the message that carries it")]
    Digested,
    #[error("an attempt is under way")]
    UnderWay,
    #[error("this message has been retried too often")]
    TooOften,
}

impl Message {
    /// Makes the message due now, at an operator's request.
    pub fn retry(&mut self, now: Time, by: &str, retry: Retry) -> Result<(), RetryRefused> {
        let from = self.status();
        match from {
            Status::Sending => return Err(RetryRefused::UnderWay),
            Status::Sent if self.inbox.is_some() => return Err(RetryRefused::InInbox),
            Status::Sent if retry != (Retry::Once { force: true }) => {
                return Err(RetryRefused::Sent);
            }
            _ if self.digested_into.is_some() => return Err(RetryRefused::Digested),
            _ if self.steps.len() >= MAX_HISTORY => return Err(RetryRefused::TooOften),
            Status::Pending => {}
            _ => self.last_try = (retry != Retry::Afresh).then_some(from),
        }
        self.note(now, Step::Retry { by: by.to_owned(), from });
        self.state = State::Pending { due: now };
        Ok(())
    }
}
