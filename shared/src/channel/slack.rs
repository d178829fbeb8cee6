//! Slack, by incoming webhook.

use async_trait::async_trait;

use super::{Delivery, Provider, Reply, webhook::Webhook};
use crate::recipient::Address;

pub struct Slack(pub Webhook);

/// Keeps text from being read as a link, or as a mention of a whole channel.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A template may print it after `<`, where these first characters would make it a mention.
pub fn escape_value(text: &str) -> String {
    let guard = if text.starts_with(['!', '@', '#']) { "\u{200b}" } else { "" };
    guard.to_owned() + &escape(text)
}

#[async_trait]
impl Provider for Slack {
    fn name(&self) -> &'static str {
        "slack"
    }

    fn is_endpoint(&self, _to: &Address) -> bool {
        true
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let body = serde_json::json!({"text": delivery.content.body}).to_string();
        match self.0.post(delivery, body).await {
            (Some(400), Reply::Failed { error, .. }) => Reply::Rejected(error),
            // The webhook was revoked, or its channel removed.
            (Some(403 | 404), Reply::Failed { error, .. }) => Reply::Gone(error),
            (_, reply) => reply,
        }
    }
}
