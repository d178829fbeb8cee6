//! A fixed latency. Tokio's timer rounds up, and would make 5 ms into 6.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

#[derive(Clone)]
pub(super) struct Delay {
    latency: Duration,
    waiting: mpsc::Sender<(Instant, oneshot::Sender<()>)>,
}

impl Delay {
    /// Every wait is equally long, so one thread can end them in the order they began.
    pub fn new(latency: Duration) -> Self {
        let (waiting, queue) = mpsc::channel::<(Instant, oneshot::Sender<()>)>();
        thread::spawn(move || {
            for (due, wake) in queue {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                let _ = wake.send(());
            }
        });
        Delay { latency, waiting }
    }

    pub async fn after(&self, began: Instant) {
        let (wake, woken) = oneshot::channel();
        if !self.latency.is_zero() && self.waiting.send((began + self.latency, wake)).is_ok() {
            let _ = woken.await;
        }
    }
}
