//! Channels, and the providers that carry them.
//!
//! A provider makes one call and never repeats it: only the message's state machine may decide to
//! send again.

mod aws;
pub mod breaker;
pub mod email;
pub mod sms;
pub mod webhook;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::Content, clock::Time, id::MessageId, message::AttemptStatus, recipient::Address,
};

/// How long a provider gets to answer.
pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Email,
    Sms,
    Inbox,
    Webhook,
}

impl Channel {
    pub const ALL: [Channel; 4] = [Channel::Email, Channel::Sms, Channel::Inbox, Channel::Webhook];
}

/// One rendered message, addressed.
pub struct Delivery {
    pub id: MessageId,
    pub tenant: String,
    pub to: Address,
    pub content: Content,
    pub traceparent: Option<String>,
    pub at: Time,
    /// For a webhook.
    pub secrets: Vec<webhook::SigningSecret>,
}

/// What came of a call to a provider.
#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    /// With the provider's own id for it, if there is one.
    Accepted(Option<String>),
    /// Not accepted; worth another try.
    Failed { error: String, retry_after: Option<Duration> },
    /// Not accepted, and never will be.
    Rejected(String),
    /// The endpoint asks never to be called again.
    Gone(String),
    /// Not accepted, because the account is sending too fast.
    Throttled(String),
    /// Not accepted, and neither will any other message be until someone fixes the account.
    Unwilling(String),
    /// It may have been accepted.
    Unknown(String),
}

impl Reply {
    pub fn failed(error: impl Into<String>) -> Self {
        Reply::Failed { error: error.into(), retry_after: None }
    }

    pub fn status(&self) -> AttemptStatus {
        match self {
            Reply::Accepted(_) => AttemptStatus::Sent,
            Reply::Unknown(_) => AttemptStatus::Unknown,
            _ => AttemptStatus::Failed,
        }
    }

    pub fn detail(&self) -> Option<&str> {
        match self {
            Reply::Accepted(receipt) => receipt.as_deref(),
            Reply::Failed { error, .. }
            | Reply::Rejected(error)
            | Reply::Gone(error)
            | Reply::Throttled(error)
            | Reply::Unwilling(error)
            | Reply::Unknown(error) => Some(error),
        }
    }
}

#[async_trait]
pub trait Provider: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether `to` fails on its own, and so has its own circuit breaker.
    fn is_endpoint(&self, _to: &Address) -> bool {
        false
    }

    async fn send(&self, delivery: &Delivery) -> Reply;
}

#[derive(Clone)]
pub struct Providers {
    pub email: Arc<dyn Provider>,
    pub sms: Arc<dyn Provider>,
    pub webhook: Arc<dyn Provider>,
}

impl Providers {
    /// The inbox has none: storing the message delivers it.
    pub fn of(&self, channel: Channel) -> Option<&dyn Provider> {
        match channel {
            Channel::Email => Some(&*self.email),
            Channel::Sms => Some(&*self.sms),
            Channel::Webhook => Some(&*self.webhook),
            Channel::Inbox => None,
        }
    }
}
