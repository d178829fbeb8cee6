//! The whole stack in one process: the real services, with an embedded table for DynamoDB, small
//! queues for SQS, and loops where Lambda has triggers.

mod capture;
mod clock;
mod queue;
mod routes;
mod secrets;
pub mod table;
mod triggers;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, RwLock},
};

use anyhow::{Context, Result};
use axum::Router;
use capture::Capture;
use clock::DevClock;
use queue::{Intake, LocalQueue};
use secrets::{LocalSecrets, kept};
use table::Embedded;
use tocsin_catalog::Catalog;
use tocsin_core::{
    Config, Resources,
    relay::{Outputs, Relay},
    resources::SecretCache,
    scheduler::{CatalogCopier, Scheduler},
    send::Dispatcher,
    worker::{Consumer, Retrier},
};
use tocsin_domain::{
    api_key::{ApiKey, KeySecret, Role},
    time::{Clock, MINUTE, Time},
};
use tocsin_lambda::span_exporter;
use tocsin_store::Store;
use tokio::task::JoinSet;

pub struct Options {
    pub data: PathBuf,
    pub now: Option<Time>,
    /// The admin key. Without one, the data folder has its own.
    pub key: Option<KeySecret>,
    /// Where it is served, for links in emails.
    pub url: String,
    /// Print each captured message.
    pub echo: bool,
    /// Call nothing outside: capture webhooks and Slack messages too, and export no spans.
    pub is_sealed: bool,
}

pub struct Stack {
    pub key: KeySecret,
    parts: Parts,
    deployed: RwLock<Arc<Deployment>>,
    /// Held while the relay runs, so that taking it waits for what it is doing.
    relaying: tokio::sync::Mutex<()>,
    /// Held while the clock is moved, and while the scheduler runs.
    advancing: tokio::sync::Mutex<()>,
    batch_done: tokio::sync::Notify,
    triggers: Mutex<JoinSet<()>>,
    _lock: fs::File,
}

/// What outlives a change of catalog.
struct Parts {
    clock: Arc<DevClock>,
    table: Embedded,
    client: aws_sdk_dynamodb::Client,
    intake: Intake,
    work: Arc<LocalQueue>,
    capture: Arc<Capture>,
    secrets: Arc<LocalSecrets>,
    url: String,
    is_sealed: bool,
}

/// The functions, with one version of the catalog.
pub struct Deployment {
    pub store: Store,
    pub consumer: Consumer,
    retrier: Retrier,
    relay: Relay,
    scheduler: Scheduler,
    secrets: Arc<SecretCache>,
    router: Router,
}

impl Stack {
    pub async fn start(catalog: Catalog, options: Options) -> Result<Arc<Stack>> {
        let data = &options.data;
        let lock = lock(data).with_context(|| format!("cannot use {}", data.display()))?;
        let clock = Arc::new(DevClock::open(data.join("clock"), options.now)?);
        let table = Embedded::open(&data.join("table.db"))?;
        let client = table::client(table.clone());
        let parts = Parts {
            intake: Intake::open(data.join("queue"), clock.clone())?,
            work: Arc::new(LocalQueue::new(clock.clone())),
            capture: Arc::new(Capture::open(&data.join("sent.jsonl"), options.echo)?),
            secrets: Arc::new(LocalSecrets::new(data.join("secrets"))),
            url: options.url,
            is_sealed: options.is_sealed,
            clock,
            table,
            client,
        };
        let deployment = parts.deploy(catalog).await?;
        // The stream is in memory, and may have held records when the last process ended.
        let store = &deployment.store;
        store.outbox.ask_for_rebuild(store.outbox.last_relayed().await? - MINUTE).await?;

        // Kept, so that the key in a user's shell still works after a restart.
        let own_key = || kept(&data.join("key"), || KeySecret::generate().expose().to_owned());
        let key = options.key.map_or_else(|| own_key().map(|key| key.as_str().into()), Ok)?;
        let mut admin = ApiKey::new(&key, Role::Admin, parts.clock.now());
        admin.name = Some("dev".to_owned());
        store.keys.add(&admin).await?;

        let stack = Arc::new(Stack {
            key,
            parts,
            deployed: RwLock::new(deployment),
            relaying: Default::default(),
            advancing: Default::default(),
            batch_done: Default::default(),
            triggers: Mutex::default(),
            _lock: lock,
        });
        stack.tick().await?;
        stack.start_triggers();
        Ok(stack)
    }

    /// Work under way finishes with the old catalog, as it does during a deploy.
    pub async fn use_catalog(&self, catalog: Catalog) -> Result<()> {
        let deployment = self.parts.deploy(catalog).await?;
        *self.deployed.write().expect("not poisoned") = deployment;
        Ok(())
    }

    pub fn deployment(&self) -> Arc<Deployment> {
        self.deployed.read().expect("not poisoned").clone()
    }
}

impl Parts {
    async fn deploy(&self, catalog: Catalog) -> Result<Arc<Deployment>> {
        let retention = catalog.settings.retention();
        let store = Store::new(self.client.clone(), table::NAME, self.clock.clone(), retention);
        let config = Config {
            store: store.clone(),
            clock: self.clock.clone(),
            secrets: self.secrets.clone(),
            url: self.url.clone(),
        };
        let resources = Resources::new(catalog.into(), config);
        CatalogCopier::new(&resources).copy().await?;
        let dispatcher = Dispatcher::new(
            &resources,
            self.capture.providers(&resources.catalog, self.is_sealed)?,
        );
        let outputs = Outputs {
            queue: self.work.clone(),
            topic: self.capture.clone(),
            spans: span_exporter(&resources).filter(|_| !self.is_sealed),
        };
        Ok(Arc::new(Deployment {
            store,
            consumer: Consumer::new(&resources, dispatcher.clone()),
            retrier: Retrier::new(&resources, dispatcher.clone()),
            relay: Relay::new(&resources, &outputs),
            scheduler: Scheduler::new(&resources, &outputs),
            secrets: resources.secrets.clone(),
            router: tocsin_api::all(&resources, dispatcher, routes::dev_routes()),
        }))
    }
}

fn lock(data: &Path) -> Result<fs::File> {
    if !data.exists() {
        fs::create_dir_all(data)?;
        fs::write(data.join(".gitignore"), "*\n")?;
    }
    let lock = fs::File::create(data.join("lock"))?;
    lock.try_lock().context("another `tocsin dev` is using it")?;
    Ok(lock)
}
