//! Brings events from RabbitMQ to Tocsin, and takes outcomes back.
//!
//! A message is acknowledged only once Tocsin has its event or its dead letter. So the broker has
//! whatever is in flight when anything breaks, and all that recovery takes is connecting again.

mod inbound;
mod outbound;
mod topology;

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use axum::{Router, http::StatusCode, routing::get};
use lapin::{Connection, ConnectionProperties, uri::AMQPUri};
use tokio::{net::TcpListener, sync::watch, time::Instant};
use topology::Topology;

use super::check::loaded;
use crate::{output::print, remote::Remote};

const HEARTBEAT: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How long messages in flight get to finish after SIGTERM.
const DRAIN: Duration = Duration::from_secs(25);

#[derive(clap::Subcommand)]
pub enum Bridge {
    /// From RabbitMQ, for the sources that have an `exchange`
    Amqp(Amqp),
}

#[derive(clap::Args)]
pub struct Amqp {
    /// amqp://user:password@host/vhost, or amqps:// for TLS
    #[arg(long, env = "AMQP_URL", hide_env_values = true)]
    url: String,
    #[arg(long, value_name = "DIR", default_value = "catalog")]
    catalog: PathBuf,
    /// Apply the catalog's `[env.NAME]`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The queue to declare. What Tocsin will not take goes to NAME.dead
    #[arg(long, value_name = "NAME", default_value = "tocsin")]
    queue: String,
    /// Declare quorum queues
    #[arg(long)]
    quorum: bool,
    /// The most messages in flight. 1 keeps the queue's order
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=1000))]
    prefetch: u16,
    /// Answer GET /health here: 200 while messages can move, and 503 otherwise
    #[arg(long, value_name = "HOST:PORT")]
    health: Option<SocketAddr>,
    /// The URL of the SQS queue STACK-outcomes, to publish from to the catalog's `[outcomes] exchange`
    #[arg(long, value_name = "URL")]
    outcomes_queue: Option<String>,
}

/// What one connection after another works with.
struct Session {
    options: Amqp,
    topology: Topology,
    tocsin: Remote,
    is_healthy: Arc<AtomicBool>,
    stopping: watch::Receiver<bool>,
}

impl Bridge {
    pub async fn run(self) -> Result<()> {
        let Bridge::Amqp(options) = self;
        super::dev::log_problems();
        // The URL holds a password, so its errors do not quote it.
        let uri: AMQPUri =
            options.url.parse().ok().context("the broker's URL is not an AMQP URL")?;
        let topology = Topology::of(&loaded(&options.catalog, options.env.as_deref())?.catalog);
        ensure!(!topology.sources.is_empty(), "no source in the catalog has an `exchange`");
        ensure!(
            options.outcomes_queue.is_none() || topology.outcomes.is_some(),
            "--outcomes-queue needs `[outcomes] exchange` in the catalog",
        );

        let (stop, stopping) = watch::channel(false);
        let session = Session {
            topology,
            tocsin: Remote::from_env()?,
            is_healthy: Arc::default(),
            stopping,
            options,
        };
        if let Some(address) = session.options.health {
            serve_health(address, session.is_healthy.clone()).await?;
        }
        let drain = async {
            terminated().await?;
            stop.send_replace(true);
            tokio::time::sleep(DRAIN).await;
            anyhow::bail!("stopped with messages in flight; the broker still has them")
        };
        tokio::select! {
            () = session.keep_connected(uri) => Ok(()),
            gave_up = drain => gave_up,
        }
    }
}

impl Session {
    async fn keep_connected(&self, uri: AMQPUri) {
        let mut pause = Duration::from_millis(250);
        while !*self.stopping.borrow() {
            let started = Instant::now();
            let Err(error) = self.connect_and_work(uri.clone()).await else { return };
            self.is_healthy.store(false, Relaxed);
            pause = if started.elapsed() > LONGEST_PAUSE {
                Duration::from_millis(250)
            } else {
                LONGEST_PAUSE.min(pause * 2)
            };
            tracing::warn!("disconnected, and trying again in {pause:?}: {error}");
            let _ = tokio::time::timeout(pause, self.stopped()).await;
        }
    }

    /// Returns without an error only when it has been told to stop, and has drained.
    async fn connect_and_work(&self, uri: AMQPUri) -> Result<()> {
        let properties = ConnectionProperties::default().with_connection_name("tocsin".into());
        let connecting =
            tokio::time::timeout(LONGEST_PAUSE, Connection::connect_uri(uri, properties));
        let connection = connecting.await.context("the broker does not answer")??;
        let worked = self.work(&connection).await;
        let _ = connection.close(200, "done".into()).await;
        worked
    }

    async fn work(&self, connection: &Connection) -> Result<()> {
        let channel = connection.create_channel().await?;
        self.declare(&channel).await?;
        let consumer = self.subscribe(&channel).await?;
        self.bind(connection).await;
        print("Connected.");
        let beat = async {
            loop {
                let is_well = self.is_healthy.load(Relaxed);
                tokio::time::sleep(if is_well { HEARTBEAT } else { HEARTBEAT / 12 }).await;
                self.bind(connection).await;
            }
        };
        tokio::select! {
            consumed = self.consume(consumer) => consumed,
            published = self.publish_outcomes(connection) => published,
            never = beat => never,
        }
    }

    async fn stopped(&self) {
        let _ = self.stopping.clone().wait_for(|stopping| *stopping).await;
    }
}

async fn serve_health(address: SocketAddr, is_healthy: Arc<AtomicBool>) -> Result<()> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    print(&format!("Health is at http://{}/health", listener.local_addr()?));
    let status = async move || {
        if is_healthy.load(Relaxed) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/health", get(status))).into_future());
    Ok(())
}

async fn terminated() -> Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
    }
}
