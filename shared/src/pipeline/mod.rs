//! The work itself, from an event arriving to its outcomes being published.
//!
//! - [`Pipeline`] takes events in and serves operators. It needs only the table.
//! - [`Worker`] adds providers, and makes attempts.
//! - [`Relay`] adds the work queue and the outcomes topic, and is the only one to use them.

mod activity;
mod admit;
mod attempt;
mod cache;
mod cancel;
mod causes;
mod clear;
mod collector;
mod consume;
mod dead_letters;
mod digest;
mod erase;
mod examine;
mod fan_out;
mod feedback;
mod forecast;
mod gates;
mod health;
mod inbox;
mod jobs;
mod order;
mod pause;
mod purge;
mod relay;
mod render;
mod repair;
mod replay;
mod review;
mod schedule;
mod search;
mod stats;
mod timing;
mod why;
mod wishes;
mod work;

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use admit::{Admission, Receipt};
use cache::Cache;
pub use causes::{Cause, Group};
pub use consume::QueueRecord;
pub use erase::Erased;
pub use examine::{Examined, Original, Piece, Verdict};
pub use forecast::{Forecast, Prospect};
use futures_util::FutureExt;
pub use health::Health;
pub use inbox::{Inbox, MAX_UNREAD};
pub use relay::{Hint, MAX_DELAY, Queue, Relay, Topic};
pub use search::AuditFilter;
pub use stats::{Breakdown, Dimension, Slice};
use tokio::sync::Semaphore;
pub use why::{Findings, FoundEvent, Person, Question};

use crate::{
    catalog::Catalog,
    channel::{Providers, webhook::SigningSecret},
    clock::{Clock, SECOND, Time},
    event::Event,
    id::Digest,
    key::ApiKey,
    pause::Pauses,
    recipient::Address,
    secrets::{SecretName, Secrets},
    store::{Result, Rotation, Table},
    tenant::Tenant,
    text::with_causes,
};

/// No work is started this close to the deadline: a claim, a send and its result must still fit.
pub const RESERVE: Duration = Duration::from_secs(20);

/// How far a lease outlasts the function that holds it. Covers the difference between clocks.
pub const LEASE_MARGIN: Duration = Duration::from_secs(10);

/// The most messages that one invocation works on at once.
const CONCURRENCY: usize = 100;

/// Where a pipeline runs.
pub struct Site {
    pub client: aws_sdk_dynamodb::Client,
    pub table: String,
    pub clock: Arc<dyn Clock>,
    pub vault: Arc<dyn Secrets>,
    /// Of its API, for links in emails.
    pub url: String,
}

pub struct Pipeline {
    pub catalog: Arc<Catalog>,
    pub table: Table,
    pub url: String,
    vault: Arc<dyn Secrets>,
    keys: Cache<Option<ApiKey>>,
    tenants: Cache<Tenant>,
    pauses: Cache<Pauses>,
    events: Cache<Event>,
    rotations: Cache<Rotation>,
    root_secret: Cache<SigningSecret>,
    secrets: Cache<String>,
    collector: OnceLock<reqwest::Client>,
}

impl Pipeline {
    pub fn new(
        catalog: Arc<Catalog>,
        Site { client, table, clock, vault, url }: Site,
    ) -> Arc<Self> {
        Arc::new(Pipeline {
            table: Table::new(client, &table, clock, catalog.settings.retention()),
            catalog,
            url,
            vault,
            keys: Cache::new(SECOND * 5, 1000),
            tenants: Cache::new(SECOND * 5, 1000),
            pauses: Cache::new(pause::NOTICE, 1000),
            events: Cache::new(SECOND * 5, 16),
            rotations: Cache::new(SECOND * 5, 1000),
            root_secret: Cache::new(SECOND * 60, 1),
            secrets: Cache::new(SECOND * 60, 100),
            collector: OnceLock::new(),
        })
    }

    pub fn now(&self) -> Time {
        self.table.now()
    }

    /// Whether spans are exported.
    fn is_traced(&self) -> bool {
        self.catalog.settings.traces.is_some()
    }

    /// The live key with this id. Another instance notices a revocation within seconds.
    pub async fn live_key(&self, id: &str) -> Result<Option<ApiKey>> {
        let load =
            async { self.table.api_key(id).await.map(|key| key.map(|key| key.into_value())) };
        let key = self.keys.get(id, self.now(), load).await?;
        Ok((*key).clone().filter(|key| key.is_live(self.now())))
    }

    /// A change to it takes effect within a minute.
    pub async fn secret(&self, name: &SecretName) -> Result<Arc<String>, String> {
        self.secrets.get(name.as_str(), self.now(), self.vault.get(name)).await
    }

    pub fn forget_key(&self, id: &str) {
        self.keys.forget(id);
    }

    /// Another instance notices a change within seconds.
    pub async fn tenant(&self, id: &str) -> Result<Arc<Tenant>> {
        let load = async { self.table.tenant(id).await.map(|stored| stored.into_value().settings) };
        self.tenants.get(id, self.now(), load).await
    }

    pub fn forget_tenant(&self, id: &str) {
        self.tenants.forget(id);
    }

    pub async fn root_secret(&self) -> Result<Arc<SigningSecret>> {
        self.root_secret.get("", self.now(), self.table.root_secret()).await
    }

    /// The secrets that sign a tenant's calls to one URL, newest first. Each URL has its own, so that
    /// no receiver can forge a call to another.
    pub async fn signing_secrets(&self, tenant: &str, url: &Address) -> Result<Vec<SigningSecret>> {
        let first = first_rotation(tenant, url);
        let load =
            async { self.table.get_or(first.clone()).await.map(|stored| stored.into_value()) };
        let (root, rotation) = tokio::try_join!(
            self.root_secret(),
            self.rotations.get(&first.endpoint, self.now(), load)
        )?;
        let before = rotation.generation.checked_sub(1).filter(|_| self.now() < rotation.overlap);
        let secret = |generation: u32| {
            root.derive(tenant).derive(url.expose()).derive(&generation.to_string())
        };
        Ok([rotation.generation].into_iter().chain(before).map(secret).collect())
    }

    pub async fn rotate_secret(
        &self,
        tenant: &str,
        url: &Address,
        overlap: Duration,
    ) -> Result<()> {
        let mut rotation = self.table.get_or(first_rotation(tenant, url)).await?;
        let rotate = |rotation: &mut Rotation| {
            (rotation.generation, rotation.overlap) =
                (rotation.generation + 1, self.now() + overlap);
            true
        };
        self.table.update(&mut rotation, rotate).await?;
        self.rotations.forget(&rotation.endpoint);
        Ok(())
    }
}

fn first_rotation(tenant: &str, url: &Address) -> Rotation {
    Rotation {
        endpoint: Digest::of(&[tenant, url.expose()]).hex(16),
        generation: 0,
        overlap: Time::default(),
    }
}

pub struct Worker {
    pub pipeline: Arc<Pipeline>,
    providers: Providers,
    gates: gates::Gates,
}

impl Worker {
    pub fn new(pipeline: Arc<Pipeline>, providers: Providers) -> Arc<Self> {
        Arc::new(Worker { pipeline, providers, gates: gates::Gates::default() })
    }

    /// One invocation, which will be stopped at `deadline`.
    pub fn shift(&self, deadline: Time) -> Shift<'_> {
        let pipeline = &*self.pipeline;
        Shift {
            worker: self,
            pipeline,
            table: &pipeline.table,
            deadline,
            slots: Semaphore::new(CONCURRENCY),
        }
    }
}

pub struct Shift<'a> {
    worker: &'a Worker,
    pipeline: &'a Pipeline,
    table: &'a Table,
    deadline: Time,
    slots: Semaphore,
}

impl Shift<'_> {
    fn now(&self) -> Time {
        self.table.now()
    }

    fn has_time(&self) -> bool {
        self.now() + RESERVE <= self.deadline
    }

    fn lease(&self) -> Time {
        self.deadline + LEASE_MARGIN
    }

    /// Does one queue record's work, and says whether the record may be acknowledged. An error, a
    /// panic or a stall fails only this record.
    async fn guard(&self, record: &str, work: impl Future<Output = Result<()>>) -> bool {
        if !self.has_time() {
            return false;
        }
        let limit = (self.deadline - SECOND).since(self.now());
        let error = match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(Ok(Ok(()))) => return true,
            Ok(Ok(Err(error))) => with_causes(&error),
            Ok(Err(_)) => "it panicked".to_owned(),
            Err(_) => "it ran out of time".to_owned(),
        };
        tracing::error!(record, error, "record failed");
        false
    }
}

/// For a step whose failure something else makes up for.
fn tolerate(step: &'static str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(step, error = with_causes(&error), "step failed");
    }
}
