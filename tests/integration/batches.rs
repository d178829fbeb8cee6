//! Batches from Lambda: what one record may and may not do to the others.

use serde_json::{Value, json};
use tocsin_core::worker::QueueRecord;
use tocsin_domain::time::{MINUTE, SECOND};
use tocsin_lambda as lambda;

use crate::{
    support::{column, email},
    world::{Fault, TIMEOUT, World, record},
};

fn mail(id: &str) -> QueueRecord {
    record(id, email(id, &format!("{id}@example.com")))
}

async fn consume(world: &World, records: Value) -> Value {
    let batch = serde_json::from_value(json!({"Records": records})).unwrap();
    json!(lambda::consumer(&world.host().consumer, batch, world.now() + TIMEOUT).await)
}

#[tokio::test(start_paused = true)]
async fn records_with_null_or_absent_fields_are_processed_as_usual() {
    let world = World::usual();
    let records = json!([
        {"messageId": "1", "body": mail("a").body},
        {"messageId": "2", "body": mail("b").body, "messageAttributes": null, "md5OfMessageAttributes": null},
        {"messageId": "3", "body": mail("c").body, "attributes": {}, "messageAttributes": {"x": {"binaryValue": null}}},
    ]);
    assert_eq!(consume(&world, records).await, json!({"batchItemFailures": []}));
    assert_eq!(world.delivered().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_bad_body_in_the_middle_is_a_dead_letter_and_the_rest_are_processed() {
    for body in ["", "not JSON", "[1, 2]"] {
        let world = World::usual();
        for _ in 0..2 {
            assert!(world.consume(&[mail("a"), record("bad", body), mail("b")]).await.is_empty());
        }
        assert_eq!(world.delivered().len(), 2);
        let letters = world.client().await.list("/dead-letters").await;
        assert_eq!(
            (column(&letters, "reason"), column(&letters, "body")),
            (vec!["malformed".into()], vec![body.into()])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_whose_handling_panics_fails_alone() {
    let world = World::usual();
    world.script(Fault::Panic, 1, |call| call.text == "b@example.com");
    assert_eq!(world.consume(&[mail("a"), mail("b"), mail("c")]).await, ["b"]);
    assert_eq!(world.delivered().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn one_event_twice_in_a_batch_is_sent_once_and_acknowledged_twice() {
    let world = World::usual();
    assert!(world.consume(&[mail("a"), record("again", mail("a").body)]).await.is_empty());
    assert_eq!(world.delivered(), ["a@example.com"]);
}

#[tokio::test(start_paused = true)]
async fn a_fifo_failure_holds_back_its_own_group_and_no_other() {
    let world = World::usual();
    let in_group = |id: &str| {
        let attributes = json!({"MessageGroupId": id[..1]});
        json!({"messageId": id, "body": mail(id).body, "attributes": attributes, "eventSourceARN": "arn:q.fifo"})
    };
    let host = world.host();
    let consume = async |ids: &[&str]| {
        let records: Vec<_> = ids.iter().copied().map(in_group).collect();
        let batch = serde_json::from_value(json!({"Records": records})).unwrap();
        let answer = json!(lambda::consumer(&host.consumer, batch, world.now() + TIMEOUT).await);
        column(answer["batchItemFailures"].as_array().unwrap(), "itemIdentifier")
    };
    world.script(Fault::Denied, 1, |call| call.text.contains("a1@"));
    assert_eq!(consume(&["a1", "b1", "a2"]).await, ["a1", "a2"]);
    assert_eq!(world.delivered(), ["b1@example.com"]);
    assert!(world.client().await.messages("a2").await.is_empty());

    assert!(consume(&["a1", "a2"]).await.is_empty());
    assert_eq!(world.delivered()[1..], ["a1@example.com", "a2@example.com"]);
}

#[tokio::test(start_paused = true)]
async fn records_and_fifo_groups_run_side_by_side() {
    let world = World::usual();
    let grouped = |n: usize| QueueRecord {
        group: n.is_multiple_of(2).then(|| n.to_string()),
        ..mail(&format!("e{n}"))
    };
    let start = world.now();
    assert!(world.consume(&(0..100).map(grouped).collect::<Vec<_>>()).await.is_empty());
    // On the virtual clock, where a provider takes 25 ms.
    assert!(world.now().since(start) < SECOND / 5);
}

#[tokio::test(start_paused = true)]
async fn no_work_is_started_near_the_deadline() {
    let world = World::usual();
    assert_eq!(world.host().consumer.consume(&[mail("a")], world.now() + SECOND * 19).await, ["a"]);
    assert!(world.state().usage.calls.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_table_or_provider_that_stalls_is_timed_out_inside_the_deadline() {
    let world = World::usual();
    world.script(Fault::Stall, 99, |call| {
        call.text.contains("a@example.com") && call.operation != "send"
    });
    world.script(Fault::Stall, 1, |call| call.text == "b@example.com");
    assert_eq!(world.consume(&[mail("a"), mail("b"), mail("c")]).await, ["a"]);
    let client = world.client().await;
    assert_eq!(client.attempts(&client.message("b").await).await, ["unknown"]);
}

#[tokio::test(start_paused = true)]
async fn a_hint_for_a_message_that_is_gone_is_dropped() {
    let world = World::usual();
    world.enqueue_hint(r#"{"pk": "e#000000000000", "sk": "m#gone"}"#);
    world.enqueue_hint("nonsense");
    world.run(SECOND * 5).await;
    assert!(world.is_idle());
}

#[tokio::test(start_paused = true)]
async fn a_stream_record_the_relay_cannot_read_is_a_dead_letter_and_blocks_nothing() {
    let world = World::usual();
    let image = json!({"pk": {"S": "e#0"}, "sk": {"S": "m#0"}, "v": {"N": "99"}, "j": {"S": "{}"}});
    let records = json!([
        {"eventName": "INSERT", "dynamodb": {"SequenceNumber": "1", "NewImage": image}},
        {"eventName": "REMOVE", "dynamodb": {"SequenceNumber": "2"}},
    ]);
    let relay = async || {
        let batch = serde_json::from_value(json!({"Records": records})).unwrap();
        world.invoke(async |host| json!(lambda::relay(&host.relay, batch).await)).await.unwrap()
    };
    world.script(Fault::Denied, 1, |call| call.operation == "PutItem");
    assert_eq!(relay().await, json!({"batchItemFailures": [{"itemIdentifier": "1"}]}));
    assert_eq!(relay().await, json!({"batchItemFailures": []}));
    world.run(MINUTE).await;
    assert_eq!(column(&world.client().await.list("/dead-letters").await, "reason"), ["unreadable"]);
}
