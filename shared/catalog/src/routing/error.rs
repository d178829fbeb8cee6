//! Why a type's rules cannot be applied to an event.

use tocsin_domain::channel::UnknownChannel;

use super::MAX_MESSAGES;
use crate::template::TemplateError;

/// Each costs every message a read.
pub(super) const MAX_EXCEPT_GROUPS: usize = 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum RuleError {
    #[error("`{0}` is not a string or a number")]
    NotText(String),
    #[error("`{0}` is not a recipient with an id")]
    NoRecipientId(String),
    #[error("`{0}` is not a number from 0 up, or a time with an offset")]
    NotASequence(String),
    #[error("it would make over {MAX_MESSAGES} messages")]
    TooManyMessages,
    #[error("`escalate.to` is for up to 50 messages, and no groups")]
    EscalationTooWide,
    #[error("`except` names over {MAX_EXCEPT_GROUPS} groups")]
    TooManyGroups,
    #[error("`send_at` is not a date with a time of day, like 2027-01-31T09:00")]
    NotATime,
    #[error("`send_at` is over ten years away")]
    TooFarAhead,
    #[error(transparent)]
    Expression(#[from] TemplateError),
    #[error(transparent)]
    Channel(#[from] UnknownChannel),
}
