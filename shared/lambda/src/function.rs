//! Starts a function from its environment.

use std::{path::PathBuf, sync::Arc};

use aws_config::{
    SdkConfig,
    environment::{EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider},
};
use lambda_runtime::Error;
use tocsin_catalog::Catalog;
use tocsin_core::{Config, Resources, relay::Outputs, send::Dispatcher};
use tocsin_domain::{id::random_bytes, time::Clock};
use tocsin_store::Store;

use crate::{
    SnsTopic, SqsQueue, SystemClock, aws, log_as_json, providers, secrets::SecretsManager,
    span_exporter,
};

/// What every function starts with. Starting makes no network call.
pub struct Function {
    pub resources: Resources,
    aws: SdkConfig,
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
        let aws = (aws::loader()?.region(EnvironmentVariableRegionProvider::new()))
            .credentials_provider(EnvironmentVariableCredentialsProvider::new())
            .load()
            .await;
        let optional = |name| std::env::var(name).unwrap_or_default();
        let clock: Arc<dyn Clock> = Arc::new(SystemClock);
        let table = variable("TOCSIN_TABLE")?;
        let config = Config {
            store: Store::new(
                aws::dynamodb(&aws),
                &table,
                clock.clone(),
                catalog.settings.retention(),
            ),
            clock,
            secrets: Arc::new(SecretsManager::new(&aws, optional("TOCSIN_STACK"))),
            url: optional("TOCSIN_URL"),
        };
        Ok(Function { resources: Resources::new(catalog, config), aws })
    }

    /// For a function that sends.
    pub fn dispatcher(&self) -> Result<Arc<Dispatcher>, Error> {
        Ok(Dispatcher::new(&self.resources, providers(&self.aws, &self.resources.catalog)?))
    }

    /// For a function that sends hints and publishes outcomes.
    pub fn outputs(&self) -> Result<Outputs, Error> {
        Ok(Outputs {
            queue: Arc::new(SqsQueue::new(&self.aws, variable("TOCSIN_WORK_QUEUE_URL")?)),
            topic: Arc::new(SnsTopic::new(&self.aws, variable("TOCSIN_OUTCOMES_TOPIC_ARN")?)),
            spans: span_exporter(&self.resources),
        })
    }
}

fn variable(name: &str) -> Result<String, Error> {
    std::env::var(name).map_err(|_| format!("{name} is not set").into())
}
