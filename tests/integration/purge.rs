//! Archiving and purging.

use serde_json::{Value, json};
use tocsin_domain::time::MINUTE;
use tocsin_store::ItemKind;

use crate::{
    support::{App, column, email, event, event_file, note, rule, sorted, with},
    world::{Fault, World},
};

async fn purge(app: &App) -> Value {
    app.advance("1s").await;
    let job = app.post("/purge", json!({"until": app.stack.now().to_string()})).await.expect(200);
    app.advance("1s").await;
    job["job"].clone()
}

#[tokio::test]
async fn a_purged_event_is_still_a_repeat_or_a_conflict_and_unfinished_work_stays() {
    let app = App::start().await;
    let both = |id, phone| event(id, "Both", json!({"email": "a@example.com", "phone": phone}));
    let events = [
        email("single", "a@example.com"),
        both("several", "+15550001111"),
        both("half-done", "+15005550001"),
        event("in-inbox", "Inbox", json!({"id": "a"})),
    ];
    for event in &events {
        app.enqueue(event).await;
    }
    app.enqueue("discarded").await;
    app.post("/dead-letters/discard", "{}").await.expect(200);
    app.enqueue("open").await;
    let (stats, sent) = (app.get("/notifications/stats").await, app.sent().await);

    let job = purge(&app).await;
    assert_eq!([&job["matched"], &job["changed"]], [5, 3]);
    let left = sorted(column(&app.list("/notifications").await, "eventId"));
    assert_eq!(left, ["half-done", "half-done", "in-inbox"]);
    let archive = json!(app.list("/archive").await).to_string();
    assert_eq!(
        ["text of single", "discarded", "open"].map(|it| archive.contains(it)),
        [false, false, true]
    );

    for event in &events[..2] {
        app.post("/events", event).await.expect(200);
        app.enqueue(event).await;
        app.post("/events", with(event.clone(), &[("/data/text", json!("other"))]))
            .await
            .expect(409);
    }
    assert_eq!((app.get("/notifications/stats").await, app.sent().await), (stats, sent));
    assert!(app.get("/why?id=single").await.to_string().contains("have been purged"));
}

#[tokio::test]
async fn a_digest_that_was_not_sent_keeps_its_events() {
    let app = App::with_rule("'email'", "digest = { window = '1m' }").await;
    for id in ["first", "second"] {
        app.enqueue(with(note(id, "ada"), &[("/data/to/email", json!("ada@fail.test"))])).await;
    }
    app.advance("90s").await;
    assert_eq!(app.fates("second").await, ["email skipped digested"]);
    assert_eq!(purge(&app).await["changed"], 0);
    // It has failed, and could be retried for as long as it exists.
    app.advance("3h").await;
    let dry_run = json!({"until": app.stack.now().to_string(), "dryRun": true});
    let kept = app.post("/purge", dry_run).await.expect(200)["preview"].take();
    assert_eq!(column(kept.as_array().unwrap(), "eventId"), ["first", "second"]);
    assert_eq!(purge(&app).await["changed"], 0);
}

#[tokio::test(start_paused = true)]
async fn a_purge_takes_the_chunks_and_spares_what_the_relay_has_yet_to_publish() {
    let world = World::usual();
    let client = world.client().await;
    world.enqueue(with(
        email("large", "a@example.com"),
        &[("/data/text", json!("x".repeat(20_000)))],
    ));
    world.run(MINUTE * 2).await;
    world.state().relay_stopped = true;
    world.enqueue(email("unpublished", "a@example.com"));
    world.run(MINUTE * 2).await;
    assert_eq!(world.keys(&[ItemKind::Chunk]).len(), 1);
    world.script(Fault::Denied, 1, |call| {
        call.operation == "DeleteItem" && call.text.contains("x#")
    });
    client.post("/purge", json!({"until": world.now().to_string()})).await.expect(200);
    assert_eq!(world.keys(&[ItemKind::Chunk]).len(), 1);
    world.run(MINUTE * 2).await;
    assert_eq!(column(&client.list("/notifications").await, "eventId"), ["unpublished"]);
    assert_eq!(world.keys(&[ItemKind::Chunk]).len(), 0);
}

#[tokio::test]
async fn the_archive_keeps_digits_and_history_and_large_payloads_come_a_few_at_a_time() {
    let app = App::start().await;
    let exact = r#""total":5.00,"big":123456789012345678901234567890"#;
    app.enqueue(
        email("e", "a@example.com").to_string().replace(r#""text""#, &format!(r#"{exact},"text""#)),
    )
    .await;
    let line = app.with_header("accept", "application/x-ndjson").call("GET", "/archive", "").await;
    assert!(line.text.contains(exact), "{}", line.text);
    assert_eq!(
        column(line.json["history"].as_array().unwrap(), "action").last().unwrap(),
        "message.sent"
    );

    for n in 0..4 {
        let large = [("/data/padding", json!("x".repeat(900_000)))];
        app.enqueue(with(email(&format!("large-{n}"), "a@example.com"), &large)).await;
    }
    assert!(app.call("GET", "/archive", "").await.text.len() < 2_000_000);
    let ids: Vec<_> = app
        .list("/archive")
        .await
        .iter()
        .filter_map(|it| it["event"]["id"].as_str().map(str::to_owned))
        .collect();
    assert_eq!(ids, ["e", "large-0", "large-1", "large-2", "large-3"]);
}

#[tokio::test]
async fn lanes_cancel_keys_and_complaints_still_work_after_a_purge() {
    let (order, rule) = (
        "order = { key = \"'k'\", sequence = 'data.n' }",
        rule("rule", "'email'") + "cancel_key = \"'c'\"",
    );
    let app = App::with(&[event_file("Note", order, &rule)]).await;
    let nth = |n: u32| {
        with(note(&format!("e-{n}"), "ada"), &[("/data/n", json!(n)), ("/tenant", json!("acme"))])
    };
    app.publish(nth(1)).await;
    let tag = json!({"tocsin-message": [app.message("e-1").await["id"]]});
    assert_eq!(purge(&app).await["changed"], 1);

    app.publish(nth(2)).await;
    assert_eq!(app.fates("e-2").await, ["email sent"]);
    let cancelled =
        app.post("/notifications/cancel?tenant=acme", json!({"key": "c"})).await.expect(200);
    assert_eq!(cancelled["tooLate"], 1);
    let complaint = json!({"complainedRecipients": [{"emailAddress": "ada@example.com"}]});
    app.enqueue(json!({"eventType": "Complaint", "mail": {"destination": [], "tags": tag}, "complaint": complaint}))
        .await;
    assert_eq!(column(&app.list("/suppressions").await, "tenant"), ["acme"]);
}
