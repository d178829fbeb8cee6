//! The queue, the topic, the relay and the scheduler each stop, and come back.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tocsin_domain::{
    provider::Reply,
    time::{HOUR, MINUTE},
};

use crate::{
    support::{Client, email, event, with},
    world::{Fault, World},
};

async fn publish_some(client: &Client, prefix: &str) {
    for n in 0..3 {
        client.post("/events", email(&format!("{prefix}-{n}"), "a@example.com")).await.expect(202);
    }
    let both = event(
        &format!("{prefix}-both"),
        "Both",
        json!({"email": "reject@example.com", "phone": "+15550001111"}),
    );
    client.post("/events", both).await.expect(202);
}

fn world() -> World {
    let world = World::usual();
    world.state().behaviour = Box::new(|delivery| match delivery.to.expose() {
        "reject@example.com" => Reply::Rejected("no".into()),
        _ => Reply::Accepted(None),
    });
    world
}

fn distinct_outcomes(world: &World) -> usize {
    world.state().outcomes.iter().map(|outcome| &outcome.id).collect::<BTreeSet<_>>().len()
}

async fn assert_caught_up(world: &World, client: &Client, rounds: usize) {
    assert_eq!((world.delivered().len(), distinct_outcomes(world)), (4 * rounds, 5 * rounds));
    let stats = client.get("/notifications/stats").await;
    let counts =
        ["processedEvents", "messages", "sentMessages", "failedMessages", "deliveryAttempts"];
    assert_eq!(counts.map(|name| stats[name].clone()), [4, 5, 4, 1, 5].map(|n| json!(n * rounds)));
    assert_eq!(problems(client).await, "[]");
}

async fn problems(client: &Client) -> String {
    let answer = client.call("GET", "/health/report", "").await;
    assert_eq!(answer.status, if answer.json["healthy"] == true { 200 } else { 503 });
    answer.json["problems"].to_string()
}

#[tokio::test(start_paused = true)]
async fn with_the_queue_and_the_topic_down_events_are_accepted_and_later_delivered() {
    let world = world();
    let client = world.client().await;
    world.state().queue_down = true;
    world.state().topic_down = true;
    publish_some(&client, "e").await;
    world.run(MINUTE * 7).await;
    assert_eq!(client.list("/notifications?status=pending").await.len(), 3);
    assert_eq!(client.get("/notifications/stats").await["processedEvents"], 4);
    assert!(problems(&client).await.contains("work has been due since"));

    world.state().queue_down = false;
    world.run(MINUTE * 7).await;
    assert_eq!((world.delivered().len(), world.state().outcomes.len()), (4, 0));
    assert!(problems(&client).await.contains("outcomes are behind"));

    world.state().topic_down = false;
    world.run(MINUTE * 2).await;
    assert_caught_up(&world, &client, 1).await;
}

#[tokio::test(start_paused = true)]
async fn after_72_hours_without_the_relay_outcomes_and_counters_are_rebuilt() {
    let world = world();
    let client = world.client().await;
    publish_some(&client, "before").await;
    world.run(MINUTE * 3).await;

    world.state().relay_stopped = true;
    world.state().tick_every = HOUR;
    for day in ["first", "second", "third"] {
        publish_some(&client, day).await;
        world.run(HOUR * 24).await;
    }
    assert_eq!((world.delivered().len(), distinct_outcomes(&world)), (16, 5));
    assert!(problems(&client).await.contains("outcomes are behind"));

    world.state().relay_stopped = false;
    world.state().tick_every = MINUTE;
    world.run(HOUR + MINUTE * 4).await;
    assert_caught_up(&world, &client, 4).await;
}

#[tokio::test(start_paused = true)]
async fn an_outcome_that_the_topic_always_refuses_is_kept_and_holds_up_no_other() {
    let world = world();
    let client = world.client().await;
    world.script(Fault::Partial, 999, |call| {
        call.operation == "publish" && call.text.contains("cursed")
    });
    world.enqueue(email("cursed", "a@example.com"));
    world.run(MINUTE * 2).await;
    publish_some(&client, "e").await;
    world.run(MINUTE * 2).await;
    assert_eq!(world.state().outcomes.len(), 5);
    world.end_script();
    world.run(MINUTE).await;
    assert_eq!(world.state().outcomes.len(), 6);
}

#[tokio::test(start_paused = true)]
async fn an_outcome_carries_the_correlation_the_cause_and_the_trace() {
    let world = world();
    let fields = [
        ("/correlationid", json!("c-1")),
        ("/traceparent", json!("00-1-2-01")),
        ("/tenant", json!("acme")),
    ];
    world.enqueue(with(email("e-1", "reject@example.com"), &fields));
    world.run(MINUTE).await;
    let mut outcome: Value = serde_json::from_str(&world.state().outcomes[0].body).unwrap();
    assert!(outcome["id"].take().is_string() && outcome["time"].take().is_string());
    insta::assert_json_snapshot!(outcome);
}

#[tokio::test(start_paused = true)]
async fn health_turns_bad_when_the_scheduler_stops_or_there_are_dead_letters() {
    let world = world();
    let client = world.client().await;
    assert!(problems(&client).await.contains("has never run"));
    world.run(MINUTE * 2).await;
    assert_eq!(problems(&client).await, "[]");
    world.state().scheduler_stopped = true;
    world.enqueue("nonsense");
    world.run(MINUTE * 6).await;
    let problems = problems(&client).await;
    assert!(
        problems.contains("the scheduler last ran") && problems.contains("dead letters"),
        "{problems}"
    );
}

#[tokio::test(start_paused = true)]
async fn outcomes_match_the_schemas_in_the_docs() {
    let world = world();
    publish_some(&world.client().await, "e").await;
    world.enqueue("nonsense");
    world.run(MINUTE).await;
    assert_eq!(distinct_outcomes(&world), 6);
    for outcome in &world.state().outcomes {
        let schema = match outcome.kind.as_str() {
            "tocsin.dead_lettered" => include_str!("../../docs/outcomes/dead-letter.schema.json"),
            _ => include_str!("../../docs/outcomes/message.schema.json"),
        };
        let body: Value = serde_json::from_str(&outcome.body).unwrap();
        jsonschema::validate(&serde_json::from_str(schema).unwrap(), &body["data"]).unwrap();
    }
}
