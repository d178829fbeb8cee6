//! The AWS configuration that every client shares.

use std::{io, time::Duration};

use aws_config::{
    BehaviorVersion, ConfigLoader, SdkConfig,
    stalled_stream_protection::StalledStreamProtectionConfig, timeout::TimeoutConfig,
};
use aws_smithy_runtime_api::client::http::{SharedHttpClient, SharedHttpConnector, http_client_fn};

use crate::connector::Connector;

/// Pinned, because retries and timeouts change with it.
pub fn behavior() -> BehaviorVersion {
    BehaviorVersion::v2026_12_14()
}

pub fn http_client() -> io::Result<SharedHttpClient> {
    let connector = SharedHttpConnector::new(Connector::new()?);
    Ok(http_client_fn(move |_, _| connector.clone()))
}

/// Reads the environment, and has one connection pool for all services.
pub fn loader() -> io::Result<ConfigLoader> {
    Ok(aws_config::defaults(behavior())
        .http_client(http_client()?)
        // No body is streamed, and every call has a time limit.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled()))
}

/// The SDK sets no limit of its own on a call that stalls.
pub fn timeouts() -> TimeoutConfig {
    TimeoutConfig::builder()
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
