//! What is logged.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tocsin_domain::{provider::Reply, time::MINUTE};

use crate::{
    support::{email, with},
    world::{Fault, World},
};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn logs_hold_no_addresses_or_payloads_and_count_what_is_dropped() {
    let log = Log::default();
    let writer = log.clone();
    // For the whole process: a thread's own subscriber can miss lines that other tests reach first.
    let this_test = std::thread::current().id();
    let writer = move || {
        if std::thread::current().id() == this_test { writer.clone() } else { Log::default() }
    };
    tocsin_lambda::log_as_json(writer);

    let world = World::usual();
    world.state().behaviour = Box::new(|_| Reply::failed("no mailbox private@example.com"));
    world.script(Fault::Denied, 1, |call| call.is_claim());
    let event = with(email("e", "private@example.com"), &[("/data/text", json!("private words"))]);
    world.enqueue(&event);
    world.enqueue(with(event, &[("/time", json!("private"))]));
    world.enqueue_hint(r#"{"pk": "e#0", "sk": "m#0"}"#);
    world.run(MINUTE * 2).await;

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert!(!log.contains("private"), "{log}");
    for (line, count) in
        [("attempt", 2), ("record failed", 1), ("dead letter", 1), ("hint dropped", 1)]
    {
        assert_eq!(log.matches(&format!(r#""message":"{line}""#)).count(), count, "{log}");
    }
}
