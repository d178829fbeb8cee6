//! Slack, by incoming webhook.

use async_trait::async_trait;
use ipnet::IpNet;
use tocsin_domain::{
    address::Address,
    provider::{Delivery, Provider, Reply},
};

use crate::http::GuardedClient;

pub struct Slack(GuardedClient);

impl Slack {
    pub fn new(allow_networks: &[IpNet]) -> Self {
        Slack(GuardedClient::new(allow_networks))
    }
}

#[async_trait]
impl Provider for Slack {
    fn name(&self) -> &str {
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
