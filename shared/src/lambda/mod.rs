//! Lambda's side of things: its payloads, its environment, and the AWS clients.

pub mod aws;
mod connector;
mod http;
mod queues;
mod secrets;
mod sqs;
mod stream;
mod timer;

use std::{path::PathBuf, sync::Arc, time::Duration};

use aws_config::{
    SdkConfig,
    environment::{EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider},
};
pub use http::{serve, without_stage};
pub use lambda_runtime::Error;
use lambda_runtime::{LambdaEvent, service_fn};
pub use queues::{SnsTopic, SqsQueue};
pub use serde::de::IgnoredAny as AnyPayload;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
pub use sqs::{SqsBatch, consumer, retrier};
pub use stream::{StreamBatch, relay};
pub use timer::scheduler;
use tracing_subscriber::fmt::MakeWriter;

use crate::{
    catalog::{Catalog, EmailProvider},
    channel::{
        Channel, Providers, email::Ses, push::Push, slack::Slack, sms::Sns, webhook::Webhook,
    },
    clock::{Clock, DAY, SystemClock, Time},
    id::random_bytes,
    pipeline::{Pipeline, Relay, Site, Worker},
};

/// The SDK makes hundreds of small allocations for each call.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What every function starts with. Starting makes no network call.
pub struct Function {
    pub pipeline: Arc<Pipeline>,
    config: SdkConfig,
}

impl Function {
    pub async fn start() -> Result<Self, Error> {
        log_as_json(std::io::stdout);
        // A panic's message may quote a payload.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(at = panic.location().map(ToString::to_string), "panic");
        }));
        // Write tokens must differ between instances that start alike.
        fastrand::seed(u64::from_ne_bytes(random_bytes()));
        let path = match std::env::var_os("TOCSIN_CATALOG") {
            Some(path) => PathBuf::from(path),
            None => std::env::current_exe()?.with_file_name("catalog.json"),
        };
        let packed =
            std::fs::read_to_string(&path).map_err(|e| format!("{}: {e}", path.display()))?;
        let catalog = Arc::new(Catalog::unpack(&packed)?);
        // Lambda sets both there. Building the SDK's chains of other places is not free.
        let config = (aws::loader()?.region(EnvironmentVariableRegionProvider::new()))
            .credentials_provider(EnvironmentVariableCredentialsProvider::new())
            .load()
            .await;
        let optional = |name| std::env::var(name).unwrap_or_default();
        let site = Site {
            client: aws::dynamodb(&config),
            table: variable("TOCSIN_TABLE")?,
            clock: Arc::new(SystemClock),
            vault: Arc::new(secrets::SecretsManager::new(&config, optional("TOCSIN_STACK"))),
            url: optional("TOCSIN_URL"),
        };
        Ok(Function { pipeline: Pipeline::new(catalog, site), config })
    }

    pub fn into_worker(self) -> Arc<Worker> {
        let providers = providers(&self.config, &self.pipeline.catalog);
        Worker::new(self.pipeline, providers)
    }

    pub fn into_relay(self) -> Result<Relay, Error> {
        Ok(Relay {
            queue: Arc::new(SqsQueue::new(&self.config, variable("TOCSIN_WORK_QUEUE_URL")?)),
            topic: Arc::new(SnsTopic::new(&self.config, variable("TOCSIN_OUTCOMES_TOPIC_ARN")?)),
            pipeline: self.pipeline,
        })
    }
}

pub fn providers(config: &SdkConfig, catalog: &Catalog) -> Providers {
    let settings = &catalog.settings;
    let webhook = || Webhook::new(&settings.webhook.allow_networks);
    let email = |providers: Providers, which| match (which, &settings.email.smtp) {
        (EmailProvider::Smtp, Some(smtp)) => providers.with(Channel::Email, smtp.clone()),
        _ => providers
            .with(Channel::Email, Ses::new(config, std::env::var("TOCSIN_CONFIGURATION_SET").ok())),
    };
    (settings.email.providers().into_iter().fold(Providers::default(), email))
        .with(Channel::Sms, Sns::new(config))
        .with(Channel::Push, Push::new(config))
        .with(Channel::Webhook, webhook())
        .with(Channel::Slack, Slack(webhook()))
}

/// Calls `handler` with each invocation's payload and deadline, for as long as the instance lives.
pub async fn run<In: DeserializeOwned, Out: Serialize>(
    handler: impl AsyncFn(In, Time) -> Result<Out, Error>,
) -> Result<(), Error> {
    // The runtime's own decoding tracks the path to every field, which doubles its cost.
    let handle = async |event: LambdaEvent<Box<RawValue>>| {
        let payload = serde_json::from_str(event.payload.get());
        // The error may quote the payload.
        let payload =
            payload.map_err(|error| format!("unexpected payload, at column {}", error.column()))?;
        drop(event.payload);
        handler(payload, deadline(event.context.deadline)).await
    };
    lambda_runtime::run(service_fn(&handle)).await
}

/// Lambda sends an instant. `cargo lambda watch` sends a length of time in its place.
fn deadline(millis: u64) -> Time {
    let length = Duration::from_millis(millis);
    if length < DAY { SystemClock.now() + length } else { Time(0) + length }
}

/// Which records of a batch must come back.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchResponse {
    pub batch_item_failures: Vec<Failure>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub item_identifier: String,
}

impl FromIterator<String> for BatchResponse {
    fn from_iter<I: IntoIterator<Item = String>>(ids: I) -> Self {
        let failures = ids.into_iter().map(|item_identifier| Failure { item_identifier });
        BatchResponse { batch_item_failures: failures.collect() }
    }
}

fn variable(name: &str) -> Result<String, Error> {
    std::env::var(name).map_err(|_| format!("{name} is not set").into())
}

/// Only Tocsin's own lines: the SDK's and the runtime's can quote requests.
pub fn log_as_json(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    use tracing_subscriber::{filter::Targets, fmt, prelude::*};
    let lines = fmt::layer().json().flatten_event(true).without_time().with_target(false);
    let lines = lines.with_current_span(false).with_span_list(false).with_writer(writer);
    let ours = Targets::new().with_target("tocsin_core", tracing::Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
}
