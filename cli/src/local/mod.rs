//! The whole stack in one process: the real pipeline, with an embedded table for DynamoDB, small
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
use tocsin_core::{
    api,
    catalog::Catalog,
    clock::{MINUTE, Time},
    key::{ApiKey, Role, Secret},
    pipeline::{Pipeline, Relay, Site, Worker},
};
use tokio::task::JoinSet;

pub struct Options {
    pub data: PathBuf,
    pub now: Option<Time>,
    /// The admin key. Without one, the data folder has its own.
    pub key: Option<Secret>,
    /// Where it is served, for links in emails.
    pub url: String,
    /// Print each captured message.
    pub echo: bool,
}

pub struct Stack {
    pub key: Secret,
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
}

/// The functions, with one version of the catalog.
struct Deployment {
    worker: Arc<Worker>,
    relay: Relay,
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
            clock,
            table,
            client,
        };
        let deployment = parts.deploy(catalog).await?;
        // The stream is in memory, and may have held records when the last process ended.
        let table = &deployment.worker.pipeline.table;
        table.ask_for_rebuild(table.last_relayed().await? - MINUTE).await?;

        // Kept, so that the key in a user's shell still works after a restart.
        let own_key = || kept(&data.join("key"), || Secret::generate().expose().to_owned());
        let key = options.key.map_or_else(|| own_key().map(|key| key.as_str().into()), Ok)?;
        let mut admin = ApiKey::new(&key, Role::Admin, table.now());
        admin.name = Some("dev".to_owned());
        table.put(&admin).await?;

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

    pub fn worker(&self) -> Arc<Worker> {
        self.deployment().worker.clone()
    }

    fn deployment(&self) -> Arc<Deployment> {
        self.deployed.read().expect("not poisoned").clone()
    }
}

impl Parts {
    async fn deploy(&self, catalog: Catalog) -> Result<Arc<Deployment>> {
        let providers = self.capture.providers(&catalog.settings);
        let (client, clock, vault) =
            (self.client.clone(), self.clock.clone(), self.secrets.clone());
        let site =
            Site { client, table: table::NAME.to_owned(), clock, vault, url: self.url.clone() };
        let pipeline = Pipeline::new(catalog.into(), site);
        pipeline.table.note_catalog(&pipeline.catalog).await?;
        let worker = Worker::new(pipeline.clone(), providers);
        let routes = api::ingest(pipeline.clone()).merge(api::admin(worker.clone()));
        let relay = Relay { pipeline, queue: self.work.clone(), topic: self.capture.clone() };
        Ok(Arc::new(Deployment { worker, relay, router: api::finish(routes) }))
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
