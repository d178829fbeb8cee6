//! Secrets from AWS Secrets Manager, under `tocsin/STACK/`.

use std::sync::OnceLock;

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_secretsmanager::{Client, config::Builder};
use tocsin_domain::secrets::{SecretError, SecretName, Secrets};

use crate::aws::timeouts;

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
    async fn get(&self, name: &SecretName) -> Result<String, SecretError> {
        let client =
            || Client::from_conf(Builder::from(&self.config).timeout_config(timeouts()).build());
        let id = format!("tocsin/{}/{}", self.stack, name.as_str());
        let found = self.client.get_or_init(client).get_secret_value().secret_id(&id).send().await;
        match found {
            Ok(found) => found.secret_string.ok_or(SecretError::NotText(id)),
            Err(error) => Err(SecretError::Unreadable { id, cause: error.into() }),
        }
    }
}
