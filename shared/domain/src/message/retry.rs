//! An operator's request to try a message again.

use super::{MAX_HISTORY, Message, State, Status, Step};
use crate::time::Time;

/// What an operator asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retry {
    /// One attempt. `force` allows it where the recipient may then be told twice.
    Once { force: bool },
    /// The whole schedule again.
    Afresh,
}

impl Retry {
    pub fn is_forced(self) -> bool {
        self == Retry::Once { force: true }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RetryRefused {
    #[error("this message was sent; only a forced retry sends it again")]
    Sent,
    #[error("this message is in the inbox, which never repeats")]
    InInbox,
    #[error("this message went out in a digest; retry the message that carries it")]
    Digested,
    #[error(
        "this message may have been sent, and its rule sends at most once; only a forced retry repeats it"
    )]
    MayBeSent,
    #[error("another channel has taken this message's place; only a forced retry sends it too")]
    Replaced,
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
            Status::Sent if !retry.is_forced() => {
                return Err(RetryRefused::Sent);
            }
            _ if self.digested_into.is_some() => return Err(RetryRefused::Digested),
            _ if self.steps.len() >= MAX_HISTORY => return Err(RetryRefused::TooOften),
            Status::Pending => {}
            _ if self.spec.at_most_once && self.is_in_doubt() && !retry.is_forced() => {
                return Err(RetryRefused::MayBeSent);
            }
            _ => self.last_try = (retry != Retry::Afresh).then_some(from),
        }
        self.note(now, Step::Retry { by: by.to_owned(), from });
        self.state = State::Pending { due: now };
        Ok(())
    }
}
