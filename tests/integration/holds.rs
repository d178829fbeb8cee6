//! Waiting changes when a message goes and never whether, and an option costs no delivery that it does
//! not name. Each test plays the same events twice, and compares who was told of which.

use std::collections::BTreeSet;

use serde_json::json;
use tocsin_domain::{
    provider::Reply,
    time::{HOUR, MINUTE},
};

use crate::{
    support::{App, catalog_with, column, event_file, note, rule, with},
    world::World,
};

const THROTTLE: &str = "throttle = { limit = 1, per = '1h' }";

/// Minutes after the one before. A throttle of one an hour lets 0, 2, 3 and 6 by.
const GAPS: [u32; 7] = [0, 20, 50, 70, 10, 10, 70];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Hold {
    Pause,
    QuietHours,
    Outage,
}

/// The events that the one recipient is told of, with `hold` lasting until all have been published.
async fn told(options: &[&str], hold: Option<Hold>) -> BTreeSet<usize> {
    let has = |word| options.iter().any(|option| option.starts_with(word));
    let body = if has("digest") {
        "{% for it in events %}{{ it.id }} {% endfor %}"
    } else {
        "{{ event.id }}"
    };
    let (of_type, of_rule): (Vec<_>, Vec<_>) =
        options.iter().copied().partition(|it| it.starts_with("order"));
    let rules = rule("feed", "'inbox'")
        + &rule("rule", "'email'").replace("{{ data.text }}", body)
        + &of_rule.join("\n");
    let world = World::new(0, catalog_with(&[event_file("Note", &of_type.concat(), &rules)]));
    world.state().tick_every = MINUTE * 10;
    let client = world.client().await;
    let quiet = (hold == Some(Hold::QuietHours)).then(|| json!({"from": "00:00", "to": "05:00"}));
    client.call("PUT", "/recipients/a", json!({"quietHours": quiet})).await.expect(200);
    match hold {
        Some(Hold::Pause) => drop(client.post("/pauses", json!({})).await.expect(200)),
        Some(Hold::Outage) => {
            world.state().behaviour = Box::new(|_| Reply::AccountBlocked("paused".into()))
        }
        _ => {}
    }
    for (id, gap) in GAPS.into_iter().enumerate() {
        world.run(MINUTE * gap).await;
        world.enqueue(with(
            note(&id.to_string(), "a"),
            &[("/data/at", json!(world.now().to_string()[..19]))],
        ));
    }
    world.run(HOUR).await;
    world.state().behaviour = Box::new(|_| Reply::Accepted(None));
    client.post("/pauses/resume", json!({})).await;
    world.run(HOUR * 3).await;

    assert_eq!(client.list("/notifications?status=pending").await.len(), 0, "{options:?} {hold:?}");
    let state = world.state();
    let mails = state.received.iter().filter(|call| call.accepted);
    let ids: Vec<usize> =
        mails.flat_map(|mail| mail.body.split_whitespace()).map(|id| id.parse().unwrap()).collect();
    let told: BTreeSet<_> = ids.iter().copied().collect();
    assert_eq!(told.len(), ids.len(), "told twice: {options:?} {hold:?} {ids:?}");
    told
}

/// None of them names a reason to drop these events. The recipient has no phone, and reads nothing.
const HARMLESS: [&str; 9] = [
    "delay = '20m'",
    "send_at = 'data.at'",
    "expires = '12h'",
    "cancel_key = 'event.id'",
    "digest = { window = '25m' }",
    "fallback = ['sms']",
    "escalate = { after = '10m', channels = ['inbox'] }",
    "order = { key = 'data.to.id', sequence = 'event.id' }",
    "unless_read = 'feed'",
];

/// Each pair meets one kind of hold, or none, in turn.
async fn no_pair_loses_an_event(pairs: impl Iterator<Item = [&'static str; 2]>) {
    let holds = [Some(Hold::Pause), Some(Hold::QuietHours), Some(Hold::Outage), None];
    for (pair, hold) in pairs.zip(holds.into_iter().cycle()) {
        assert_eq!(told(&pair, hold).await, (0..GAPS.len()).collect(), "{pair:?} {hold:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_option_loses_an_event_beside_a_digest() {
    let others =
        HARMLESS.into_iter().chain(["urgent = true"]).filter(|it| !it.starts_with("digest"));
    no_pair_loses_an_event(others.map(|other| ["digest = { window = '25m' }", other])).await;
}

#[cfg(feature = "long")]
#[tokio::test(start_paused = true)]
async fn no_pair_of_options_loses_an_event_under_any_hold() {
    let options: Vec<_> = HARMLESS.into_iter().chain(["urgent = true"]).collect();
    let pairs = (0..options.len()).flat_map(|n| options[..n].iter().map(move |it| (n, *it)));
    no_pair_loses_an_event(pairs.flat_map(|(n, other)| [[options[n], other]; 4])).await;
}

#[tokio::test(start_paused = true)]
async fn a_throttle_lets_the_same_messages_by_whatever_holds_them() {
    for hold in [None, Some(Hold::Pause), Some(Hold::QuietHours), Some(Hold::Outage)] {
        assert_eq!(told(&[THROTTLE], hold).await, [0, 2, 3, 6].into(), "{hold:?}");
        assert_eq!(
            told(&[THROTTLE, "digest = { window = '5m' }"], hold).await.len(),
            GAPS.len(),
            "{hold:?}"
        );
    }
}

#[tokio::test]
async fn a_throttle_counts_a_replayed_event_at_the_time_when_it_first_came() {
    let app = App::start().await;
    for id in ["1", "2", "3"] {
        app.enqueue(note(id, "a")).await;
        app.advance("2h").await;
    }
    app.deploy(&[event_file("Note", "", &(rule("rule", "'email'") + THROTTLE))]).await;
    app.post("/dead-letters/replay", json!({})).await.expect(200);
    app.advance("1m").await;
    assert_eq!(column(&app.list("/notifications").await, "status"), ["sent"; 3]);
}
