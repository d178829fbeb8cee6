//! Stands in for SQS: delays, redelivery, and a turn for each tenant.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    fs,
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Result;
use async_trait::async_trait;
use tocsin_core::{
    relay::{Hint, WorkQueue},
    worker::QueueRecord,
};
use tocsin_domain::{
    arrival::Arrival,
    id::{Hash, random_bytes},
    time::{Clock, Time},
};
use tokio::sync::Notify;

pub(super) struct Entry {
    pub record: QueueRecord,
    pub receives: u32,
    group: String,
}

pub(super) struct LocalQueue {
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
    pub changed: Notify,
}

#[derive(Default)]
struct State {
    /// By due time and id.
    delayed: BTreeMap<(Time, String), Entry>,
    /// A line for each group. The one at the front goes next.
    ready: VecDeque<VecDeque<Entry>>,
    /// The ids in `ready`. A sweep hints again at what is still waiting there.
    ready_ids: HashSet<String>,
    in_flight: usize,
}

impl LocalQueue {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        LocalQueue { clock, state: Mutex::default(), changed: Notify::new() }
    }

    pub fn push(&self, entry: Entry, due: Time) {
        self.state().delayed.insert((due, entry.record.id.clone()), entry);
        self.changed.notify_one();
    }

    /// Each batch that is not empty must be followed by [`LocalQueue::finished`].
    pub fn take(&self, count: usize) -> Vec<Entry> {
        let mut state = self.state();
        let mut batch = Vec::new();
        while batch.len() < count
            && let Some(mut line) = state.ready.pop_front()
        {
            batch.extend(line.pop_front());
            state.ready.extend((!line.is_empty()).then_some(line));
        }
        for entry in &batch {
            state.ready_ids.remove(&entry.record.id);
        }
        state.in_flight += usize::from(!batch.is_empty());
        batch
    }

    pub fn finished(&self) {
        self.state().in_flight -= 1;
    }

    pub fn is_idle(&self) -> bool {
        let state = self.state();
        state.ready.is_empty() && state.in_flight == 0
    }

    pub fn next_due(&self) -> Option<Time> {
        self.state().delayed.first_key_value().map(|((due, _), _)| *due)
    }

    /// With everything that has come due moved to `ready`.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().expect("not poisoned");
        let now = self.clock.now();
        while let Some(due) = state.delayed.first_entry().filter(|first| first.key().0 <= now) {
            let entry = due.remove();
            if state.ready_ids.insert(entry.record.id.clone()) {
                match state.ready.iter_mut().find(|line| line[0].group == entry.group) {
                    Some(line) => line.push_back(entry),
                    None => state.ready.push_back([entry].into()),
                }
            }
        }
        state
    }
}

#[async_trait]
impl WorkQueue for LocalQueue {
    async fn send(&self, hints: &[Hint]) -> usize {
        for hint in hints {
            let (id, body) = (hint.key.to_string(), hint.body());
            let record = QueueRecord { id, body, arrival: Arrival::default(), group: None };
            self.push(Entry { record, receives: 0, group: hint.group.clone() }, hint.due);
        }
        hints.len()
    }
}

/// The intake queue. Unlike a hint, what it holds exists nowhere else, so it is also on disk.
pub(super) struct Intake {
    pub queue: LocalQueue,
    /// Holds one file for each message.
    folder: PathBuf,
    sent: AtomicU64,
}

impl Intake {
    pub fn open(folder: PathBuf, clock: Arc<dyn Clock>) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        let intake = Intake { queue: LocalQueue::new(clock), folder, sent: AtomicU64::new(0) };
        for file in fs::read_dir(&intake.folder)? {
            let path = file?.path();
            match path.file_name().and_then(|name| name.to_str()).filter(|name| !name.contains('.'))
            {
                Some(name) => {
                    let (body, arrival) = serde_json::from_slice(&fs::read(&path)?)?;
                    intake.enqueue(name.to_owned(), body, arrival);
                }
                // A draft, whose sender was never answered.
                None => fs::remove_file(&path)?,
            }
        }
        Ok(intake)
    }

    /// Returns the message's id once it is on disk.
    pub fn send(&self, body: String, arrival: Arrival) -> Result<String> {
        let id = Hash(random_bytes()).uuid().to_string();
        let time = Some(self.queue.clock.now());
        let arrival = Arrival { id: Some(id.clone()), time, queued: true, ..arrival };
        // The number keeps messages of the same millisecond in order.
        let name = format!("{:012}-{id}", self.sent.fetch_add(1, Ordering::Relaxed));
        let draft = self.folder.join(&name).with_extension("new");
        fs::write(&draft, serde_json::to_vec(&(&body, &arrival))?)?;
        fs::rename(draft, self.folder.join(&name))?;
        self.enqueue(name, body, arrival);
        Ok(id)
    }

    /// If this fails the message comes again after a restart, as a harmless repeat.
    pub fn delete(&self, record: &QueueRecord) {
        let _ = fs::remove_file(self.folder.join(&record.id));
    }

    fn enqueue(&self, id: String, body: String, arrival: Arrival) {
        let due = arrival.time.unwrap_or_default().min(self.queue.clock.now());
        let record = QueueRecord { id, body, arrival, group: None };
        self.queue.push(Entry { record, receives: 0, group: String::new() }, due);
    }
}
