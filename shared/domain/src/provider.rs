//! What the rest of Tocsin knows of a provider: what it is given, and what it can answer.
//!
//! A provider makes one call and never repeats it: only the message's state machine may decide to
//! send again.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    address::Address, channel::Channel, content::Content, id::MessageId, secrets::SecretName,
    sender::Sender, signing::SigningSecret, time::Time,
};

/// How long a provider gets to answer.
pub const SEND_TIMEOUT: Duration = Duration::from_secs(10);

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
    pub secrets: Vec<SigningSecret>,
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
    AccountBlocked(String),
    /// It may have been accepted.
    Unknown(String),
}

impl Reply {
    pub fn failed(error: impl Into<String>) -> Self {
        Reply::Failed { error: error.into(), retry_after: None }
    }

    pub fn detail(&self) -> Option<&str> {
        match self {
            Reply::Accepted(receipt) => receipt.as_deref(),
            Reply::Failed { error, .. }
            | Reply::Rejected(error)
            | Reply::Gone(error)
            | Reply::Throttled(error)
            | Reply::AccountBlocked(error)
            | Reply::Unknown(error) => Some(error),
        }
    }
}

#[async_trait]
pub trait Provider: Send + Sync {
    fn name(&self) -> &str;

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

/// Each channel's providers, in the order in which they are tried.
#[derive(Clone)]
pub struct Providers(BTreeMap<Channel, Vec<Arc<dyn Provider>>>);

#[derive(Debug, thiserror::Error)]
#[error("the {0} channel has no provider")]
pub struct NoProvider(Channel);

impl Providers {
    /// Fails if `of` gives none for a channel that needs one.
    pub fn new(of: impl Fn(Channel) -> Vec<Arc<dyn Provider>>) -> Result<Self, NoProvider> {
        let checked = |channel: Channel| match of(channel) {
            none if none.is_empty() && channel.needs_provider() => Err(NoProvider(channel)),
            providers => Ok((channel, providers)),
        };
        Channel::all().map(checked).collect::<Result<_, _>>().map(Providers)
    }

    pub fn of(&self, channel: Channel) -> &[Arc<dyn Provider>] {
        &self.0[&channel]
    }

    /// With a stand-in for each. Stand-ins with the same name are one provider.
    pub fn map(
        mut self,
        stand_in: impl Fn(Channel, Arc<dyn Provider>) -> Arc<dyn Provider>,
    ) -> Self {
        for (channel, providers) in &mut self.0 {
            providers.iter_mut().for_each(|it| *it = stand_in(*channel, it.clone()));
            providers.dedup_by_key(|provider| provider.name().to_owned());
        }
        self
    }
}

/// `[email.smtp]` in the catalog.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SmtpSettings {
    pub host: String,
    pub port: Option<u16>,
    #[serde(default)]
    pub tls: SmtpTls,
    /// Holds `user:password`.
    pub secret: Option<SecretName>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SmtpTls {
    #[default]
    Starttls,
    Implicit,
    None,
}

#[test]
fn a_channel_without_a_provider_is_refused() {
    let refused = Providers::new(|_| Vec::new()).err().unwrap();
    assert_eq!(refused.to_string(), "the email channel has no provider");
}
