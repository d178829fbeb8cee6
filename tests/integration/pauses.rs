//! Pausing and resuming.

use serde_json::json;
use tocsin_domain::{
    provider::Reply,
    time::{DAY, HOUR, SECOND},
};

use crate::{
    support::{App, column, email, event, note, sorted, with},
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

#[tokio::test]
async fn a_pause_from_above_binds_a_tenants_key() {
    let app = App::start().await;
    let acme = app.with_new_key("operate", Some("acme")).await;
    acme.post("/pauses", "{}").await.expect(200);
    app.post("/pauses", json!({"tenant": "acme", "note": "unpaid"})).await.expect(200);
    acme.post("/events", email("e", "a@example.com")).await.expect(202);
    app.stack.settle().await;
    assert_eq!(acme.post("/pauses", "{}").await.expect(200)["note"], json!(null));
    acme.post("/pauses/resume", "{}").await.expect(403);
    acme.retry(&app.message("e").await, "").await.expect(409);
    assert_eq!(app.retry(&app.message("e").await, "").await.expect(200)["delivered"], true);
}

#[tokio::test]
async fn a_throttle_skips_only_what_it_would_have_and_another_pause_still_holds() {
    let app = App::with_rule("'email'", "throttle = { limit = 1, per = '1m' }").await;
    for scope in [json!({}), json!({"channel": "sms"})] {
        app.post("/pauses", scope).await.expect(200);
    }
    app.enqueue(event("text", "Sms", json!({"phone": "+15550001111"}))).await;
    for (id, gap) in [("a", "2m"), ("b", "1s"), ("c", "2m"), ("d", "1s")] {
        app.enqueue(note(id, "ada")).await;
        app.advance(gap).await;
    }
    assert_eq!(app.post("/pauses/resume", "{}").await.expect(200)["matched"], 3);
    app.advance("10s").await;
    let statuses = sorted(column(&app.list("/notifications").await, "status"));
    assert_eq!(statuses, ["pending", "sent", "sent", "sent", "skipped"]);
}

#[tokio::test(start_paused = true)]
async fn time_spent_paused_is_not_time_held_by_a_provider() {
    let world = World::usual();
    let client = world.client().await;
    world.state().behaviour = Box::new(|_| Reply::Throttled("slow down".to_owned()));
    world.enqueue(email("e", "a@example.com"));
    world.run(SECOND).await;
    client.post("/pauses", "{}").await.expect(200);
    world.state().tick_every = HOUR;
    world.run(HOUR * 73).await;
    client.post("/pauses/resume", "{}").await.expect(200);
    world.run(SECOND * 10).await;
    assert_eq!(client.fates("e").await, ["email pending throttled"]);
}
