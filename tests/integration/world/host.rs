//! One function instance: its own caches, its own idea of the time, and its own death.

use std::{
    future::pending,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use aws_sdk_dynamodb::config::retry::RetryPartition;
use tocsin::local::table::{self, Embedded};
use tocsin_core::{
    Config, Resources,
    relay::{Outputs, Relay},
    scheduler::Scheduler,
    send::Dispatcher,
    worker::{Consumer, Retrier},
};
use tocsin_domain::time::{Clock, Time};
use tocsin_lambda::{aws, span_exporter};
use tocsin_store::Store;
use tokio::{sync::Notify, time::Instant};

use super::{Fault, START, State, TIMEOUT, World, edges::FakeProvider};

/// The most by which an instance's clock is wrong, in milliseconds.
const MAX_SKEW: i64 = 3000;

pub struct Host {
    pub store: Store,
    pub resources: Resources,
    pub dispatcher: Arc<Dispatcher>,
    pub consumer: Consumer,
    pub retrier: Retrier,
    pub scheduler: Scheduler,
    pub relay: Relay,
    pub(super) link: Link,
}

/// A host's connection to the world.
#[derive(Clone)]
pub(super) struct Link {
    // The world owns its warm hosts, so they must not own it.
    world: (Embedded, Instant, Weak<Mutex<State>>),
    skew: i64,
    death: Arc<(AtomicBool, Notify)>,
    /// Claims kept back, when the write before the send is removed.
    pub unwritten: Arc<Mutex<Vec<String>>>,
}

impl Host {
    pub(super) fn start(world: &World) -> Host {
        let mut state = world.state();
        let skew = if state.chaos > 0.0 { state.dice.i64(-MAX_SKEW..=MAX_SKEW) } else { 0 };
        let choices = state.catalogs.len();
        let choice = state.dice.usize(..choices);
        let link = Link {
            world: (world.table.clone(), world.started, Arc::downgrade(&world.state)),
            skew,
            death: Arc::default(),
            unwritten: Arc::default(),
        };
        // The SDK's retry budget is otherwise shared by every client in the process.
        let config = (table::config(link.clone()).timeout_config(aws::timeouts()))
            .retry_config(aws_config::retry::RetryConfig::standard())
            .retry_partition(RetryPartition::custom("host").build());
        let client = aws_sdk_dynamodb::Client::from_conf(config.build());
        let shared = Arc::new(link.clone());
        let catalog = state.catalogs[choice].clone();
        let store = Store::new(client, table::NAME, shared.clone(), catalog.settings.retention());
        let config = Config {
            store: store.clone(),
            clock: shared.clone(),
            secrets: shared.clone(),
            url: String::new(),
        };
        let resources = Resources::new(catalog, config);
        let real =
            tocsin_lambda::providers(&aws_config::SdkConfig::builder().build(), &resources.catalog);
        let providers =
            real.unwrap().map(|_, real| Arc::new(FakeProvider { real, link: link.clone() }));
        let dispatcher = Dispatcher::new(&resources, providers);
        let outputs =
            Outputs { queue: shared.clone(), topic: shared, spans: span_exporter(&resources) };
        Host {
            consumer: Consumer::new(&resources, dispatcher.clone()),
            retrier: Retrier::new(&resources, dispatcher.clone()),
            relay: Relay::new(&resources, &outputs),
            scheduler: Scheduler::new(&resources, &outputs),
            store,
            resources,
            dispatcher,
            link,
        }
    }

    pub fn deadline(&self) -> Time {
        self.link.now() + TIMEOUT
    }
}

impl Link {
    pub fn world(&self) -> World {
        let (table, started, state) = self.world.clone();
        World { table, started, state: state.upgrade().expect("the world outlives its calls") }
    }

    pub async fn died(&self) {
        self.death.1.notified().await;
    }

    /// Makes one call. `effect` is told whether it comes late. `None` if the reply is lost.
    pub async fn call<T>(
        &self,
        latency: Duration,
        fault: Option<Fault>,
        effect: impl FnOnce(bool) -> T + Send + 'static,
    ) -> Option<T> {
        tokio::time::sleep(latency).await;
        if self.death.0.load(SeqCst) {
            return pending().await;
        }
        match fault {
            Some(Fault::Panic) => panic!("scripted"),
            Some(Fault::CrashBefore) => self.die().await,
            Some(Fault::CrashAfter) => {
                effect(false);
                self.die().await
            }
            Some(Fault::LostReply) => {
                effect(false);
                None
            }
            Some(Fault::Stall) => {
                let world = self.world();
                let delay = TIMEOUT + Duration::from_secs(world.state().dice.u64(15..120));
                world.spawn(async move {
                    tokio::time::sleep(delay).await;
                    effect(true);
                });
                pending().await
            }
            _ => Some(effect(false)),
        }
    }

    async fn die<T>(&self) -> T {
        self.death.0.store(true, SeqCst);
        self.death.1.notify_one();
        pending().await
    }
}

impl Clock for Link {
    fn now(&self) -> Time {
        Time((START + self.world.1.elapsed()).0 + self.skew)
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Link")
    }
}
