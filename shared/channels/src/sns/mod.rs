//! The providers that go through SNS.

mod push;
mod sms;

use std::sync::OnceLock;

use aws_config::SdkConfig;
use aws_sdk_sns::{Client, config::retry::RetryConfig};
pub use push::SnsPush;
pub use sms::SnsSms;

/// Made on first use.
struct LazyClient {
    config: SdkConfig,
    client: OnceLock<Client>,
}

impl LazyClient {
    fn new(config: &SdkConfig) -> Self {
        LazyClient { config: config.clone(), client: OnceLock::new() }
    }

    fn get(&self) -> &Client {
        self.client.get_or_init(|| {
            let config = aws_sdk_sns::config::Builder::from(&self.config);
            // The SDK would repeat a send that may have been accepted, with nothing recorded.
            Client::from_conf(config.retry_config(RetryConfig::disabled()).build())
        })
    }
}
