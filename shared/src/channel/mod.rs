//! Channels, and the providers that carry them.
//!
//! A provider makes one call and never repeats it: only the message's state machine may decide to
//! send again.

mod aws;
pub mod breaker;
pub mod email;
pub mod push;
pub mod slack;
pub mod sms;
pub mod smtp;
pub mod webhook;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::{Content, Sender},
    clock::Time,
    id::MessageId,
    json::Json,
    message::AttemptStatus,
    recipient::Address,
    secrets::SecretName,
    text::{name_of, shorten},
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
    Push,
    Inbox,
    Webhook,
    Slack,
}

impl Channel {
    pub const ALL: [Channel; 6] = [
        Channel::Email,
        Channel::Sms,
        Channel::Push,
        Channel::Inbox,
        Channel::Webhook,
        Channel::Slack,
    ];

    pub fn named(name: &str) -> Result<Channel, String> {
        let known = Channel::ALL
            .into_iter()
            .find(|channel| name_of(channel).eq_ignore_ascii_case(name.trim()));
        known.ok_or_else(|| format!("there is no channel `{}`", shorten(name, 40)))
    }

    /// From `"email, sms"` or `["email", "sms"]`.
    pub fn list(listed: &Json) -> Result<Vec<Channel>, String> {
        let items = listed.items().unwrap_or(std::slice::from_ref(listed)).iter();
        let names = items.flat_map(|item| item.as_text().unwrap_or("?").split(','));
        names.filter(|name| !name.trim().is_empty()).map(Channel::named).collect()
    }
}

/// One rendered message, addressed.
pub struct Delivery {
    pub id: MessageId,
    pub tenant: String,
    pub to: Address,
    /// For email.
    pub from: Option<Sender>,
    pub content: Content,
    /// The URL to which a POST unsubscribes.
    pub unsubscribe: Option<String>,
    pub traceparent: Option<String>,
    pub at: Time,
    /// For a webhook.
    pub secrets: Vec<webhook::SigningSecret>,
    /// What the provider's [`Provider::secret`] holds.
    pub credential: Option<Arc<String>>,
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

    fn secret(&self) -> Option<&SecretName> {
        None
    }

    /// Sets up now what the first send otherwise would.
    fn prepare(&self) {}

    async fn send(&self, delivery: &Delivery) -> Reply;
}

/// Each channel's providers, in the order in which they are tried. The inbox has none: storing the
/// message delivers it.
#[derive(Clone, Default)]
pub struct Providers(std::collections::BTreeMap<Channel, Vec<Arc<dyn Provider>>>);

impl Providers {
    pub fn with(mut self, channel: Channel, provider: impl Provider + 'static) -> Self {
        self.0.entry(channel).or_default().push(Arc::new(provider));
        self
    }

    pub fn of(&self, channel: Channel) -> &[Arc<dyn Provider>] {
        self.0.get(&channel).map_or(&[], Vec::as_slice)
    }
}
