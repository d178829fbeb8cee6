//! Lambda's part: polls the queues and the stream, runs the timer, and enforces the timeout.

use std::time::Duration;

use tocsin_core::worker::QueueRecord;
use tocsin_domain::{
    arrival::Arrival,
    time::{DAY, SECOND, Time},
};
use tocsin_store::StreamImage;

use super::{Call, Fault, State, World, host::Host};

pub const TIMEOUT: Duration = Duration::from_secs(60);
const VISIBILITY: Duration = Duration::from_secs(65);
const MAX_RECEIVES: u32 = 3;
const POLL: Duration = Duration::from_millis(200);

pub(super) struct Queued {
    record: QueueRecord,
    visible: Time,
    receives: u32,
}

pub fn record(id: &str, body: impl ToString) -> QueueRecord {
    let arrival = Arrival { id: Some(id.to_owned()), ..Arrival::default() };
    QueueRecord { id: id.to_owned(), body: body.to_string(), arrival, group: None }
}

impl Queued {
    pub fn new(state: &mut State, body: String, visible: Time) -> Queued {
        state.serial += 1;
        Queued { record: record(&format!("sqs-{}", state.serial), body), visible, receives: 0 }
    }
}

#[derive(Clone, Copy)]
enum Source {
    Intake,
    Work,
}

impl State {
    fn queue(&mut self, source: Source) -> &mut Vec<Queued> {
        match source {
            Source::Intake => &mut self.intake,
            Source::Work => &mut self.work,
        }
    }
}

impl World {
    pub fn enqueue(&self, body: impl ToString) {
        let (mut state, now) = (self.state(), self.now());
        let queued = Queued::new(&mut state, body.to_string(), now);
        state.intake.push(queued);
    }

    pub fn enqueue_hint(&self, body: &str) {
        let (mut state, now) = (self.state(), self.now());
        let queued = Queued::new(&mut state, body.to_owned(), now);
        state.work.push(queued);
    }

    /// Lets this much time pass, with every trigger at work.
    pub async fn run(&self, length: Duration) {
        let end = self.now() + length;
        while self.now() < end {
            for source in [Source::Intake, Source::Work] {
                while self.poll(source, false) || self.poll(source, true) {}
            }
            self.follow_stream();
            self.tick();
            tokio::time::sleep(self.next_stir().min(end).since(self.now()).max(POLL)).await;
        }
    }

    /// Whether no function is running, and no queue or stream holds anything.
    pub fn is_idle(&self) -> bool {
        let state = self.state();
        state.busy == 0
            && state.intake.is_empty()
            && state.work.is_empty()
            && state.stream.is_empty()
    }

    /// One invocation. `None` if the instance died or timed out.
    pub async fn invoke<T>(&self, handler: impl AsyncFnOnce(&Host) -> T) -> Option<T> {
        let warm = self.state().warm.pop();
        let host = warm.unwrap_or_else(|| Host::start(self));
        let answer = tokio::select! {
            biased;
            () = host.link.died() => None,
            answer = tokio::time::timeout(TIMEOUT, handler(&host)) => answer.ok(),
        };
        let mut state = self.state();
        let catalog = &host.resources.catalog;
        if answer.is_some()
            && state.catalogs.iter().any(|live| std::sync::Arc::ptr_eq(live, catalog))
        {
            state.warm.push(host);
        }
        answer
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.state().busy += 1;
        let world = self.clone();
        tokio::spawn(async move {
            work.await;
            world.state().busy -= 1;
        });
    }

    fn next_stir(&self) -> Time {
        let state = self.state();
        if state.busy > 0 || !(state.stream.is_empty() || state.relay_stopped) {
            return self.now();
        }
        let queued = state.intake.iter().chain(&state.work).map(|queued| queued.visible);
        queued.fold(state.next_tick, Time::min)
    }

    /// Starts one batch from a queue or from its dead-letter queue, if there is one to start.
    fn poll(&self, source: Source, is_dead: bool) -> bool {
        let (mut state, now) = (self.state(), self.now());
        let is_ready = |queued: &&mut Queued| {
            queued.visible <= now && (queued.receives >= MAX_RECEIVES) == is_dead
        };
        let receive = |queued: &mut Queued| {
            (queued.visible, queued.receives) = (now + VISIBILITY, queued.receives + 1);
            queued.record.clone()
        };
        let mut batch: Vec<_> =
            state.queue(source).iter_mut().filter(is_ready).take(10).map(receive).collect();
        if batch.is_empty() {
            return false;
        }
        // A standard queue can deliver a message again while it is still being worked on.
        let call = Call { operation: "receive", text: "" };
        match state.fault_for(&call, 3.0, &[Fault::Duplicated, Fault::Reordered]) {
            Some(Fault::Duplicated) => self.deliver(&mut state, source, is_dead, batch.clone()),
            Some(_) => batch.reverse(),
            None => {}
        }
        self.deliver(&mut state, source, is_dead, batch);
        true
    }

    fn deliver(&self, state: &mut State, source: Source, is_dead: bool, batch: Vec<QueueRecord>) {
        state.busy += 1;
        let world = self.clone();
        tokio::spawn(async move {
            let records = batch.clone();
            let handle = async move |host: &Host| match (source, is_dead) {
                (Source::Intake, false) => host.consumer.consume(&records, host.deadline()).await,
                (Source::Intake, true) => {
                    host.retrier.drain_intake(&records, host.deadline()).await
                }
                (Source::Work, false) => host.retrier.follow_hints(&records, host.deadline()).await,
                (Source::Work, true) => host.retrier.drain_hints(&records, host.deadline()).await,
            };
            let failed = world.invoke(handle).await;
            let is_done = |id: &String| {
                failed.as_ref().is_some_and(|failed| !failed.contains(id))
                    && batch.iter().any(|record| record.id == *id)
            };
            let mut state = world.state();
            state.queue(source).retain(|queued| !is_done(&queued.record.id));
            state.busy -= 1;
        });
    }

    /// One shard. It keeps 24 hours, and sometimes repeats part of what was already handled.
    fn follow_stream(&self) {
        let (mut state, now) = (self.state(), self.now());
        while state.stream.front().is_some_and(|(at, _)| *at + DAY < now) {
            state.stream.pop_front();
        }
        if state.relay_stopped || state.is_relaying || state.stream.is_empty() {
            return;
        }
        state.is_relaying = true;
        let images: Vec<StreamImage> =
            state.stream.iter().take(100).map(|(_, image)| image.clone()).collect();
        let mut handled = images.len();
        if state
            .fault_for(&Call { operation: "stream", text: "" }, 6.0, &[Fault::Duplicated])
            .is_some()
        {
            handled = state.dice.usize(..handled);
        }
        drop(state);
        let world = self.clone();
        self.spawn(async move {
            let relayed =
                world.invoke(async move |host| host.relay.relay(&images).await.is_ok()).await;
            if relayed == Some(true) {
                world.state().stream.drain(..handled);
            } else {
                tokio::time::sleep(SECOND).await;
            }
            world.state().is_relaying = false;
        });
    }

    fn tick(&self) {
        let (mut state, now) = (self.state(), self.now());
        if now < state.next_tick {
            return;
        }
        state.next_tick = now + state.tick_every;
        if !state.scheduler_stopped {
            drop(state);
            let world = self.clone();
            self.spawn(async move {
                world.invoke(async |host| drop(host.scheduler.tick(host.deadline()).await)).await;
            });
        }
    }
}
