//! `order = { key, sequence }`.

use serde_json::{Value, json};

use crate::support::{App, Receiver, column, event, event_file, rule, with};

async fn app(channels: &str) -> App {
    let order = "order = { key = 'data.order', sequence = 'data.step' }";
    App::with(&[event_file("Step", order, &rule("rule", channels))]).await
}

fn step(order: &str, step: u32, url: &str) -> Value {
    let to = json!({"id": "c", "webhookUrl": url, "email": "a@example.com"});
    with(
        event(&format!("{order}{step}"), "Step", to),
        &[("/data/order", json!(order)), ("/data/step", json!(step))],
    )
}

fn ids(receiver: &Receiver) -> Vec<String> {
    let bodies: Vec<Value> =
        receiver.calls().iter().map(|call| serde_json::from_str(&call.body).unwrap()).collect();
    column(&bodies, "id")
}

#[tokio::test]
async fn later_messages_wait_for_a_retry_and_other_keys_do_not() {
    let (app, receiver) = (app("'webhook'").await, Receiver::start().await);
    receiver.will_answer(&[500]);
    for (order, number) in [("a", 1), ("a", 10), ("a", 2), ("b", 5)] {
        app.publish(step(order, number, &receiver.url)).await;
    }
    let waiting = app.message("a10").await;
    assert_eq!((&waiting["reasonCode"], &waiting["attemptCount"]), (&json!("ordering"), &json!(0)));
    app.advance("7s").await;
    assert_eq!(ids(&receiver), ["a1", "b5", "a1", "a2", "a10"]);
}

#[tokio::test]
async fn a_message_that_comes_too_late_is_superseded_even_for_an_operator() {
    let (app, receiver) = (app("'webhook'").await, Receiver::start().await);
    app.publish(step("a", 2, &receiver.url)).await;
    app.publish(step("a", 1, &receiver.url)).await;
    let late = app.message("a1").await;
    assert_eq!((&late["status"], &late["reasonCode"]), (&json!("skipped"), &json!("superseded")));
    assert_eq!(app.retry(&late, "").await.expect(200)["delivered"], false);
    assert_eq!(ids(&receiver), ["a2"]);
}

#[tokio::test]
async fn a_message_that_fails_for_good_lets_the_next_one_go() {
    let (app, receiver) = (app("'webhook'").await, Receiver::start().await);
    receiver.will_answer(&[500; 4]);
    app.publish(step("a", 1, &receiver.url)).await;
    app.publish(step("a", 2, &receiver.url)).await;
    app.advance("3h").await;
    assert_eq!(ids(&receiver), ["a1", "a1", "a1", "a1", "a2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn events_published_in_order_all_go_out_in_order() {
    for channels in ["'webhook'", "'webhook', 'email'"] {
        let (app, receiver) = (app(channels).await, Receiver::start().await);
        for number in 0..20 {
            app.post("/events", step("a", number, &receiver.url)).await.expect(202);
        }
        app.advance("1s").await;
        assert_eq!(ids(&receiver), (0..20).map(|number| format!("a{number}")).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn an_event_without_a_sequence_is_refused() {
    let unordered = with(step("a", 1, "https://example.com"), &[("/data/step", json!("soon"))]);
    let problem = app("'email'").await.post("/events", unordered).await.expect(422);
    assert!(problem["detail"].as_str().unwrap().contains("`data.step`"));
}

#[tokio::test]
async fn a_bulk_retry_sends_a_whole_lane_in_order() {
    let app = app("'email'").await;
    for number in 0..40 {
        app.enqueue(with(step("a", number, ""), &[("/data/to", json!("stranger"))])).await;
    }
    app.put_recipient("stranger", json!({"email": "a@example.com"})).await;
    app.post("/notifications/failed/retry", "{}").await.expect(200);
    app.advance("2m").await;
    assert_eq!(
        column(&app.sent().await, "subject"),
        (0..40).map(|n| format!("About a{n}")).collect::<Vec<_>>()
    );
}
