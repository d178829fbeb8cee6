//! Pausing and resuming.

use serde_json::json;
use tocsin_core::clock::{DAY, HOUR, SECOND};

use crate::{
    support::{App, column, email, event, sorted, with},
    world::World,
};

#[tokio::test]
async fn a_pause_holds_only_its_scope_and_resuming_sends_each_message_once() {
    for (scope, held) in [
        (json!({"channel": "sms"}), vec!["acme Both sms", "default Both sms"]),
        (json!({"type": "Email"}), vec!["default Email email"]),
        (json!({"tenant": "acme"}), vec!["acme Both email", "acme Both sms"]),
        (json!({"tenant": "acme", "channel": "email"}), vec!["acme Both email"]),
    ] {
        let app = App::start().await;
        app.post("/pauses", &scope).await.expect(200);
        let both = event("b", "Both", json!({"email": "a@example.com", "phone": "+15550001111"}));
        app.enqueue(with(both.clone(), &[("/tenant", json!("acme"))])).await;
        app.publish(both).await;
        app.enqueue(email("e", "a@example.com")).await;
        app.advance("3h").await;

        let waiting = app.list("/notifications?status=pending&reason=paused").await;
        let name = |row: &serde_json::Value| {
            ["tenant", "type", "channel"].map(|it| row[it].as_str().unwrap()).join(" ")
        };
        assert_eq!(sorted(waiting.iter().map(name).collect()), held);
        assert_eq!(app.sent().await.len(), 5 - held.len());
        app.call("GET", "/health/report", "").await.expect(503);

        app.post("/pauses/resume", json!({"channel": "push"})).await.expect(404);
        assert_eq!(app.post("/pauses/resume", &scope).await.expect(200)["matched"], held.len());
        app.advance("10s").await;
        assert_eq!(column(&app.list("/notifications").await, "attemptCount"), ["1"; 5]);
        assert_eq!((app.sent().await.len(), app.list("/pauses").await.len()), (5, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_pause_loses_nothing_and_holds_on_every_instance() {
    let world = World::usual();
    let client = world.client().await;
    world.enqueue(email("before", "before@example.com"));
    world.run(SECOND).await;
    client.post("/pauses", "{}").await.expect(200);
    world.run(SECOND * 5).await;
    world.state().tick_every = HOUR;
    world.enqueue(email("during", "during@example.com"));
    // Longer than a breaker may hold a message.
    world.run(DAY * 4).await;
    assert_eq!(world.delivered(), ["before@example.com"]);
    client.post("/pauses/resume", "{}").await.expect(200);
    world.run(SECOND * 10).await;
    assert_eq!(world.delivered(), ["before@example.com", "during@example.com"]);
}

#[tokio::test]
async fn a_tenant_cannot_lift_or_read_into_everyones_pause_and_a_typo_pauses_nothing() {
    let app = App::start().await;
    let acme = app.with_new_key("operate", Some("acme")).await;
    app.post("/pauses", json!({"note": "about another customer"})).await.expect(200);
    acme.post("/pauses/resume", "{}").await.expect(404);
    assert_eq!(column(&acme.list("/pauses").await, "note"), ["null"]);
    assert_eq!(acme.post("/pauses", "{}").await.expect(200)["tenant"], "acme");
    assert_eq!(column(&app.list("/pauses").await, "tenant"), ["null", "acme"]);
    let refused = app.post("/pauses", json!({"type": "Emial"})).await.expect(422);
    assert_eq!(refused["detail"], "the catalog has no type `Emial`; did you mean `Email`?");
}
