//! Secrets from AWS Secrets Manager, under `tocsin/STACK/`.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_secretsmanager::{Client, config::Builder};

use super::aws::timeouts;
use crate::{
    secrets::{SecretName, Secrets},
    text::with_causes,
};

pub struct SecretsManager {
    config: SdkConfig,
    stack: String,
    client: OnceLock<Client>,
}

impl SecretsManager {
    pub fn new(config: &SdkConfig, stack: String) -> Self {
        SecretsManager { config: config.clone(), stack, client: OnceLock::new() }
    }
}

#[async_trait]
impl Secrets for SecretsManager {
    async fn get(&self, name: &SecretName) -> Result<String, String> {
        let client =
            || Client::from_conf(Builder::from(&self.config).timeout_config(timeouts()).build());
        let id = format!("tocsin/{}/{}", self.stack, name.as_str());
        let found = self.client.get_or_init(client).get_secret_value().secret_id(&id).send().await;
        let found = found
            .map_err(|error| format!("cannot read the secret {id}: {}", with_causes(&error)))?;
        found.secret_string.ok_or_else(|| format!("the secret {id} is not text"))
    }
}
