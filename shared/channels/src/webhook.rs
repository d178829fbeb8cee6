//! Webhooks, signed per Standard Webhooks.

use async_trait::async_trait;
use ipnet::IpNet;
use tocsin_domain::{
    address::Address,
    provider::{Delivery, Provider, Reply},
};

use crate::http::GuardedClient;

pub struct Webhook(GuardedClient);

impl Webhook {
    pub fn new(allow_networks: &[IpNet]) -> Self {
        Webhook(GuardedClient::new(allow_networks))
    }
}

#[async_trait]
impl Provider for Webhook {
    fn name(&self) -> &str {
        "webhook"
    }

    fn is_endpoint(&self, _to: &Address) -> bool {
        true
    }

    fn prepare(&self) {
        self.0.prepare();
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        self.0.post(delivery, delivery.content.body.clone().unwrap_or_default()).await.1
    }
}
