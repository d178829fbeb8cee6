//! Large payloads, and the limits on input.

use serde_json::json;

use crate::support::{App, Receiver, event, event_file, rule, webhook, with};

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
