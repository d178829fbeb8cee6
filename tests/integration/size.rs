//! Large payloads and wide fan-outs.

use serde_json::json;
use tocsin_domain::time::{MINUTE, SECOND};
use tocsin_store::ItemKind;

use crate::{
    support::{App, Receiver, event, event_file, rule, webhook, with},
    world::World,
};

#[tokio::test]
async fn an_event_of_nearly_a_mebibyte_is_replayable_retried_and_delivered_whole() {
    let (app, receiver) = (App::start().await, Receiver::start().await);
    receiver.will_answer(&[500]);
    let text = "é\"🔔".repeat(130_000);
    let large = with(
        webhook("e", &receiver.url),
        &[("/type", json!("Large")), ("/data/text", json!(text))],
    );
    assert!((1_040_000..1 << 20).contains(&large.to_string().len()));
    app.enqueue(&large).await;

    app.deploy(&[event_file("Large", "", &rule("rule", "'webhook'"))]).await;
    assert_eq!(app.post("/dead-letters/replay", "{}").await.expect(200)["job"]["changed"], 1);
    app.post("/events", &large).await.expect(200);
    app.advance("1m").await;
    assert_eq!(receiver.count(), 2);
    let received: serde_json::Value = serde_json::from_str(&receiver.calls()[1].body).unwrap();
    assert!(received["data"] == large["data"]);
}

#[tokio::test]
async fn input_past_the_limits_is_refused() {
    let app = App::start().await;
    app.post("/events", " ".repeat((1 << 20) + 1)).await.expect(413);
    let deep = format!(
        r#"{{"id":"e","source":"shop","type":"Email","data":{}{}}}"#,
        "[".repeat(5000),
        "]".repeat(5000)
    );
    assert!(
        app.post("/events", deep).await.expect(400)["detail"]
            .as_str()
            .unwrap()
            .contains("64 levels")
    );
    let crowd = event("e", "Both", (0..50_001).collect());
    assert!(
        app.post("/events", crowd).await.expect(422)["detail"].as_str().unwrap().contains("100000")
    );
}

#[tokio::test(start_paused = true)]
async fn an_event_for_ten_thousand_recipients_fans_out_in_resumable_steps() {
    let world = World::usual();
    let crowd = event(
        "e",
        "Email",
        (0..10_000).map(|n| json!({"email": format!("{n}@example.com")})).collect(),
    );
    let batch = [crate::world::record("r", crowd)];
    // Time to start, but not to finish.
    assert!(world.host().consumer.consume(&batch, world.now() + SECOND * 21).await.is_empty());
    let done = world
        .stored(&[ItemKind::Event])
        .remove(0)
        .into_record()
        .unwrap()
        .fan_out()
        .unwrap()
        .recorded;
    assert!((1..10_000).contains(&done), "{done}");

    world.run(MINUTE * 3).await;
    let delivered = world.delivered();
    assert_eq!(delivered.len(), 10_000);
    assert_eq!(delivered.iter().collect::<std::collections::HashSet<_>>().len(), 10_000);
    assert_eq!(world.client().await.get("/notifications/stats").await["sentMessages"], 10_000);
}
