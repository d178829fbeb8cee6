//! The ways in which an input cannot be read. Each is what its dead letter says.

use tocsin_domain::{
    dead_letter::{DeadLetterReason, Refusal},
    text::InvalidName,
};

use super::{MAX_BODY, MAX_EVENTS};
use crate::settings::MapError;

#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("the body is empty")]
    Empty,
    #[error("the body is larger than {MAX_BODY} bytes")]
    TooLarge,
    #[error("it holds more than {MAX_EVENTS} events")]
    TooManyEvents,
    #[error("{0} is not valid JSON: {1}")]
    NotJson(&'static str, serde_json::Error),
    #[error("{0} is not UTF-8 text")]
    NotUtf8(&'static str),
    #[error("{0} is not base64")]
    NotBase64(&'static str),
    #[error("SNS asks for the subscription to be confirmed; open the SubscribeURL in it")]
    UnconfirmedSubscription,
    #[error("it is not a CloudEvent, and nothing gives its type; see `map` in the manual")]
    NoType,
    #[error("an event is a JSON object, and this is not one")]
    NotAnObject,
    #[error("`specversion` is {0}; only 1.0 is read")]
    SpecVersion(String),
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("`{0}` is not a string")]
    NotAString(&'static str),
    #[error("`{0}` is given twice, in different letter case")]
    GivenTwice(String),
    #[error("`data` and `data_base64` are both given")]
    DataTwice,
    #[error("`time` is {0}, not a date and time with an offset, like 2027-01-31T09:00:00Z")]
    Time(String),
    /// A broker gives a message no id of its own to stand in.
    #[error("{0}, so a redelivery could not be recognised; set `message_id`, or map `id`")]
    NoStableId(Box<Malformed>),
    #[error(transparent)]
    Name(#[from] InvalidName),
    #[error(transparent)]
    Map(#[from] MapError),
}

impl From<Malformed> for Refusal {
    fn from(problem: Malformed) -> Refusal {
        DeadLetterReason::Malformed.because(problem)
    }
}
