//! The AWS configuration that every client shares.

use std::time::Duration;

use aws_config::{BehaviorVersion, SdkConfig, timeout::TimeoutConfig};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_runtime_api::client::http::SharedHttpClient;

/// Pinned, because retries and timeouts change with it.
pub fn behavior() -> BehaviorVersion {
    BehaviorVersion::v2026_12_14()
}

pub fn http_client() -> SharedHttpClient {
    aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build_https()
}

/// From the environment, with one connection pool for all services.
pub async fn config() -> SdkConfig {
    aws_config::defaults(behavior()).http_client(http_client()).load().await
}

/// The SDK sets no limit of its own on a call that stalls.
pub fn timeouts() -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(2))
        .operation_attempt_timeout(Duration::from_secs(3))
        .operation_timeout(Duration::from_secs(7))
        .build()
}

pub fn dynamodb(config: &SdkConfig) -> aws_sdk_dynamodb::Client {
    let config = aws_sdk_dynamodb::config::Builder::from(config).timeout_config(timeouts());
    aws_sdk_dynamodb::Client::from_conf(config.build())
}

/// Where a stack keeps its data.
pub fn table_of_stack(stack: &str) -> String {
    format!("tocsin-{stack}")
}
