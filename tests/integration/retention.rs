//! What expires, and what never does.

use serde_json::{Value, json};
use tocsin_domain::time::{DAY, HOUR, MINUTE};
use tocsin_store::{AnyItem, ItemKind};

use crate::{
    support::{App, SETTINGS, column, email, event, file, with},
    world::{Fault, World},
};

async fn is_known(app: &App, id: &str) -> bool {
    app.call("GET", &format!("/notifications/processed/{id}"), "").await.status == 200
}

#[tokio::test]
async fn a_repeat_that_comes_after_its_record_expired_is_too_old_until_an_operator_overrides() {
    let app = App::start().await;
    let event = with(email("e", "a@example.com"), &[("/time", json!(app.stack.now().to_string()))]);
    app.enqueue(&event).await;
    app.advance("29d").await;
    app.enqueue(&event).await;
    assert!(is_known(&app, "e").await);

    app.advance("2d").await;
    assert!(!is_known(&app, "e").await && app.list("/notifications").await.is_empty());
    app.enqueue(&event).await;
    app.advance("400d").await;
    assert_eq!(column(&app.list("/dead-letters").await, "reason"), ["too_old"]);
    assert_eq!(app.post("/dead-letters/replay", "{}").await.expect(200)["job"]["changed"], 0);
    assert_eq!(app.sent().await.len(), 1);

    app.post("/dead-letters/replay", json!({"force": true})).await.expect(200);
    app.advance("1s").await;
    assert_eq!(
        (app.sent().await.len(), &app.get("/notifications/stats").await["sentMessages"]),
        (2, &json!(2))
    );
}

#[tokio::test]
async fn a_ledger_outlives_its_unfinished_messages() {
    let app = App::with(&[file("tocsin.toml", &SETTINGS.replace("\"2h\"", "\"70d\""))]).await;
    let to = json!({"email": "a@fail.test", "phone": "+15550001111"});
    app.enqueue(event("one", "Email", to.clone())).await;
    app.enqueue(event("two", "Both", to)).await;
    app.advance("65d").await;
    assert!(is_known(&app, "one").await && is_known(&app, "two").await);
    assert_eq!(column(&app.list("/notifications").await, "status"), ["pending", "pending"]);

    app.advance("25d").await;
    assert_eq!(column(&app.list("/notifications").await, "attemptCount"), ["4", "4"]);
    app.advance("60d").await;
    assert!(!is_known(&app, "one").await && !is_known(&app, "two").await);
}

fn large(id: &str, kind: &str) -> Value {
    let small = event(id, kind, json!({"email": "a@example.com"}));
    with(small, &[("/data/more", json!("x".repeat(20_000)))])
}

/// Stores the payload of `id`, but not its ledger.
async fn strand(world: &World, id: &str) {
    world.script(Fault::Denied, 1, |call| {
        call.operation == "PutItem"
            && call.text.contains(r#"{"S":"e#"#)
            && call.text.contains("attribute_not_exists")
    });
    world.client().await.post("/events", large(id, "Email")).await.expect(503);
}

#[tokio::test(start_paused = true)]
async fn chunks_whose_event_was_never_stored_go_after_a_day() {
    let world = World::usual();
    strand(&world, "lost").await;
    world.client().await.post("/events", large("kept", "Email")).await.expect(202);
    assert_eq!(
        (world.keys(&[ItemKind::Chunk]).len(), world.keys(&[ItemKind::Event]).len()),
        (2, 1)
    );

    world.state().tick_every = HOUR + MINUTE;
    world.run(DAY * 2).await;
    let left = world.keys(&[ItemKind::Chunk, ItemKind::Upload]);
    let [chunk] = &left[..] else { panic!("{} are left", left.len()) };
    assert_eq!(chunk.pk, world.keys(&[ItemKind::Event])[0].pk);
}

#[tokio::test(start_paused = true)]
async fn chunks_are_not_taken_from_an_event_that_is_just_coming_again() {
    let world = World::usual();
    world.state().scheduler_stopped = true;
    strand(&world, "e").await;
    world.run(DAY * 2).await;

    let AnyItem::Upload(read_earlier) = world.stored(&[ItemKind::Upload]).remove(0) else {
        panic!("not an upload")
    };
    strand(&world, "e").await;
    world.host().store.due.expire_upload(read_earlier).await.unwrap();
    assert_eq!(world.keys(&[ItemKind::Chunk]).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_chunks_of_a_large_event_or_closed_dead_letter_go_with_it() {
    let world = World::usual();
    world.enqueue(large("e", "Email"));
    world.enqueue(large("e", "Unknown"));
    world.run(HOUR / 30).await;
    world.client().await.post("/dead-letters/discard", "{}").await.expect(200);
    assert_eq!(world.keys(&[ItemKind::Chunk]).len(), 2);

    // A day and a minute, so that some runs fall on the minutes in which the scheduler trims.
    world.state().tick_every = DAY + HOUR / 60;
    world.run(DAY * 29).await;
    assert_eq!(world.keys(&[ItemKind::Chunk]).len(), 2);
    world.run(DAY * 25).await;
    assert!(world.keys(&[ItemKind::Chunk, ItemKind::Event, ItemKind::DeadLetter]).is_empty());
}
