//! AWS in miniature, on tokio's paused clock: the real services and store, an embedded table,
//! and queues, a topic and providers that can be made to fail. Nothing in it is left to chance but
//! what the seed decides.

mod edges;
mod faults;
mod host;
mod table;
mod triggers;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

pub use edges::Received;
pub use faults::{Call, Fault, Safeguard};
pub use host::Host;
use serde_json::json;
pub use table::Usage;
use tocsin::local::table::Embedded;
use tocsin_catalog::Catalog;
use tocsin_core::worker::QueueRecord;
use tocsin_domain::{
    api_key::{ApiKey, Role},
    dead_letter::DeadLetter,
    id::ItemKey,
    outcome::Outcome,
    provider::{Delivery, Reply},
    record::Record,
    time::{SECOND, Time},
};
use tocsin_store::{AnyItem, ItemKind, Stored, StreamImage};
use tokio::time::Instant;
pub use triggers::{TIMEOUT, record};

use crate::support::Client;

/// 2027-01-01, a few seconds past a minute.
const START: Time = Time(1_798_761_605_000);

#[derive(Clone)]
pub struct World {
    table: Embedded,
    started: Instant,
    state: Arc<Mutex<State>>,
}

type Behaviour = Box<dyn FnMut(&Delivery) -> Reply + Send>;

pub struct State {
    pub dice: fastrand::Rng,
    /// Old and new catalogs run side by side during a deploy; each new instance takes one.
    pub catalogs: Vec<Arc<Catalog>>,
    /// How likely any call is to meet a fault.
    pub chaos: f64,
    pub removed: Option<Safeguard>,
    /// How the providers answer.
    pub behaviour: Behaviour,
    pub queue_down: bool,
    pub topic_down: bool,
    pub relay_stopped: bool,
    pub scheduler_stopped: bool,
    pub tick_every: Duration,

    pub received: Vec<Received>,
    /// Each call that was given a credential: the provider, and the credential.
    pub credentials: Vec<(String, String)>,
    pub outcomes: Vec<Outcome>,
    pub usage: Usage,
    /// How often each fault has struck.
    pub struck: BTreeMap<Fault, usize>,

    script: Vec<faults::Scripted>,
    intake: Vec<triggers::Queued>,
    work: Vec<triggers::Queued>,
    stream: VecDeque<(Time, StreamImage)>,
    table: table::Memory,
    warm: Vec<Host>,
    busy: usize,
    is_relaying: bool,
    next_tick: Time,
    serial: usize,
}

impl World {
    /// Needs a runtime that was started paused.
    pub fn new(seed: u64, catalog: impl Into<Arc<Catalog>>) -> World {
        // Jitter and tokens, in Tocsin and in the SDK, come from the thread's generator.
        fastrand::seed(seed);
        let state = State {
            dice: fastrand::Rng::with_seed(seed),
            catalogs: vec![catalog.into()],
            chaos: 0.0,
            removed: None,
            behaviour: Box::new(|_| Reply::Accepted(None)),
            queue_down: false,
            topic_down: false,
            relay_stopped: false,
            scheduler_stopped: false,
            tick_every: SECOND * 60,
            received: Vec::new(),
            credentials: Vec::new(),
            outcomes: Vec::new(),
            usage: Usage::default(),
            struck: BTreeMap::new(),
            script: Vec::new(),
            intake: Vec::new(),
            work: Vec::new(),
            stream: VecDeque::new(),
            table: table::Memory::default(),
            warm: Vec::new(),
            busy: 0,
            is_relaying: false,
            next_tick: START,
            serial: 0,
        };
        World {
            table: Embedded::in_memory().unwrap(),
            started: Instant::now(),
            state: Arc::new(state.into()),
        }
    }

    pub fn usual() -> World {
        World::new(1, crate::support::catalog_with(&[]))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn now(&self) -> Time {
        START + self.started.elapsed()
    }

    pub fn deploy(&self, catalogs: Vec<Arc<Catalog>>) {
        let mut state = self.state();
        state.catalogs = catalogs;
        state.warm.clear();
    }

    /// A function instance of its own, for calling a service directly.
    pub fn host(&self) -> Host {
        Host::start(self)
    }

    /// Calls the consumer with one batch. Returns the ids it reports as failed.
    pub async fn consume(&self, records: &[QueueRecord]) -> Vec<String> {
        let records = records.to_vec();
        let consume =
            async move |host: &Host| host.consumer.consume(&records, host.deadline()).await;
        self.invoke(consume).await.expect("the function answers")
    }

    /// The API, with an admin key.
    pub async fn client(&self) -> Client {
        let host = self.host();
        host.store.keys.add(&ApiKey::new(&"key".into(), Role::Admin, self.now())).await.unwrap();
        let router = tocsin_api::all(&host.resources, host.dispatcher, axum::Router::new());
        Client { router, key: "key".to_owned(), headers: Vec::new() }
    }

    /// Everything of these kinds that is in the table, expired or not.
    pub fn stored(&self, kinds: &[ItemKind]) -> Vec<AnyItem> {
        self.images(kinds).map(|image| image.decode().unwrap()).collect()
    }

    pub fn records(&self) -> Vec<Stored<Record>> {
        let stored = self.stored(&[ItemKind::Event, ItemKind::Message]);
        stored.into_iter().map(|item| item.into_record().unwrap()).collect()
    }

    pub fn dead_letters(&self) -> Vec<Stored<DeadLetter>> {
        let letter = |item| match item {
            AnyItem::DeadLetter(letter) => *letter,
            _ => panic!("not a dead letter"),
        };
        self.stored(&[ItemKind::DeadLetter]).into_iter().map(letter).collect()
    }

    pub fn keys(&self, kinds: &[ItemKind]) -> Vec<ItemKey> {
        self.images(kinds).map(|image| image.key().clone()).collect()
    }

    fn images(&self, kinds: &[ItemKind]) -> impl Iterator<Item = StreamImage> {
        let images = self
            .items()
            .into_iter()
            .map(|item| serde_json::from_value::<StreamImage>(item).unwrap());
        images.filter(|image| ItemKind::of(image.key()).is_some_and(|kind| kinds.contains(&kind)))
    }

    /// The whole table, in DynamoDB's wire format.
    pub fn items(&self) -> Vec<serde_json::Value> {
        let (mut items, mut request) =
            (Vec::new(), json!({"TableName": tocsin::local::table::NAME}));
        loop {
            let page = self.table.database.scan(serde_json::from_value(request.clone()).unwrap());
            let mut page = json!(page.unwrap());
            items.append(page["Items"].as_array_mut().unwrap());
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"].take();
            if request["ExclusiveStartKey"].is_null() {
                return items;
            }
        }
    }

    /// Makes an item that mentions `word` unreadable, behind the store's back.
    pub fn damage(&self, kind: ItemKind, word: &str) {
        let is_it = |item: &serde_json::Value| {
            let image: StreamImage = serde_json::from_value(item.clone()).unwrap();
            ItemKind::of(image.key()) == Some(kind) && item["j"].to_string().contains(word)
        };
        let mut item = self.items().into_iter().find(is_it).unwrap();
        item["j"]["S"] = json!("{}");
        let request = json!({"TableName": tocsin::local::table::NAME, "Item": item});
        self.table.database.put_item(serde_json::from_value(request).unwrap()).unwrap();
    }

    /// The addresses that providers have accepted a message for, in order.
    pub fn delivered(&self) -> Vec<String> {
        let state = self.state();
        state.received.iter().filter(|call| call.accepted).map(|call| call.to.clone()).collect()
    }
}
