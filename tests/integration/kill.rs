//! `tocsin dev` under load, killed again and again.

use std::{collections::BTreeMap, sync::Mutex};

use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::{
    cli::folder_with_catalog,
    support::{Process, Receiver, SETTINGS, webhook},
};

const EVENTS: usize = 5000;
const KILLS: usize = 20;

#[tokio::test(flavor = "multi_thread")]
async fn twenty_kills_over_five_thousand_events_lose_none_and_repeat_only_in_doubt() {
    let (folder, receiver) = (folder_with_catalog(), Receiver::start().await);
    // Each kill can cost a message one attempt.
    let settings = SETTINGS.replace(r#"["5s", "1m", "2h"]"#, &format!("{:?}", ["5s"; KILLS]));
    std::fs::write(folder.path().join("catalog/tocsin.toml"), settings).unwrap();

    let unsent = Mutex::new((0..EVENTS).rev().collect::<Vec<_>>());
    for round in 1..=KILLS + 1 {
        let dev = Process::start(folder.path());
        let take = || Some(dev.post_event(unsent.lock().unwrap().pop()?, &receiver.url));
        let mut requests = stream::iter(std::iter::from_fn(take)).buffer_unordered(16);
        let left_after_round = EVENTS - EVENTS * round / (KILLS + 1);
        while round > KILLS || unsent.lock().unwrap().len() > left_after_round {
            let Some((_, accepted)) = requests.next().await else { break };
            assert!(accepted);
        }
        // With requests and sends under way. A publisher that gets no answer sends again.
        dev.kill();
        let rest = unsent.lock().unwrap().split_off(0);
        let unanswered: Vec<_> = requests.collect().await;
        let again = unanswered.into_iter().filter(|(_, accepted)| !accepted).map(|(n, _)| n);
        *unsent.lock().unwrap() = rest.into_iter().chain(again).collect();
    }
    let dev = Process::start(folder.path());
    dev.advance("10m").await;

    let mut calls = BTreeMap::<_, Vec<_>>::new();
    for call in receiver.calls() {
        let event: Value = serde_json::from_str(&call.body).unwrap();
        calls
            .entry(event["id"].to_string())
            .or_default()
            .push(call.header("webhook-id").to_owned());
    }
    assert_eq!(calls.len(), EVENTS);
    for ids in calls.values().filter(|ids| ids.len() > 1) {
        assert!(ids.iter().all(|id| *id == ids[0]));
        let attempts = dev.get(&format!("/notifications/{}/attempts", ids[0])).await;
        let unknown =
            attempts.as_array().unwrap().iter().filter(|attempt| attempt["status"] == "unknown");
        assert!(ids.len() <= 1 + unknown.count(), "{attempts}");
    }
    let stats = dev.get("/notifications/stats").await;
    assert_eq!(
        ["processedEvents", "messages", "sentMessages"].map(|name| &stats[name]),
        [EVENTS; 3]
    );
    let doubts = stats["deliveryAttempts"].as_u64().unwrap() as usize - EVENTS;
    println!("{} repeats, {doubts} unknown attempts", receiver.count() - EVENTS);
    assert!(doubts > 0, "no kill landed in an attempt");
}

impl Process {
    /// Through the queue and over HTTP in turn.
    fn post_event(&self, n: usize, url: &str) -> impl Future<Output = (usize, bool)> + use<> {
        let request = self.post(["/events", "/dev/queue"][n % 2], webhook(&format!("e-{n}"), url));
        async move { (n, request.send().await.is_ok_and(|answer| answer.status().is_success())) }
    }
}
