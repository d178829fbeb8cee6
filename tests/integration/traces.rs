//! What an OpenTelemetry collector receives.

use serde_json::{Value, json};

use crate::support::{
    App, Receiver, SETTINGS, column, event_file, file, note, rule, sorted, webhook, with,
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PUBLISHER: &str = "b7ad6b7169203331";

fn traced(collector: &Receiver) -> (String, String) {
    file("tocsin.toml", &format!("{SETTINGS}\n[traces]\nendpoint = '{}'", collector.url))
}

/// In the order of their arrival, without those that were exported twice.
fn spans(collector: &Receiver) -> Vec<Value> {
    let mut spans = Vec::new();
    for call in collector.calls() {
        let export: Value = serde_json::from_str(&call.body).unwrap();
        for span in export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap() {
            spans.extend((!spans.contains(span)).then(|| span.clone()));
        }
    }
    spans
}

fn traceparent(span: &Value) -> String {
    format!("00-{}-{}-01", span["traceId"].as_str().unwrap(), span["spanId"].as_str().unwrap())
}

#[tokio::test]
async fn one_trace_runs_through_accept_a_failed_attempt_the_retry_and_the_outcome() {
    let (collector, endpoint) = (Receiver::start().await, Receiver::start().await);
    let app = App::with(&[traced(&collector)]).await;
    endpoint.will_reply(503, &[], "private words");
    let publisher = app.with_header("traceparent", &format!("00-{TRACE}-{PUBLISHER}-01"));
    publisher.post("/dev/queue", webhook("e", &endpoint.url)).await.expect(202);
    app.advance("10s").await;

    let spans = spans(&collector);
    assert_eq!(
        column(&spans, "name"),
        ["accept Webhook", "attempt webhook", "attempt webhook", "outcome sent"]
    );
    assert_eq!(column(&spans, "traceId"), [TRACE; 4]);
    let accept = spans[0]["spanId"].as_str().unwrap();
    assert_eq!(column(&spans, "parentSpanId"), [PUBLISHER, accept, accept, accept]);
    assert_eq!(
        [&spans[1]["status"], &spans[2]["status"]],
        [&json!({"code": 2, "message": "failed"}), &json!({})]
    );

    let headers: Vec<_> =
        endpoint.calls().iter().map(|call| call.header("traceparent").to_owned()).collect();
    assert_eq!(headers, [traceparent(&spans[1]), traceparent(&spans[2])]);
    assert_eq!(column(&app.list("/dev/outcomes").await, "traceparent"), [traceparent(&spans[3])]);
    let exported = json!(spans).to_string();
    assert!(!exported.contains("private") && !exported.contains("127.0.0.1"), "{exported}");
}

#[tokio::test]
async fn an_event_without_a_trace_gets_one_that_survives_its_replay() {
    let collector = Receiver::start().await;
    let app = App::with(&[traced(&collector)]).await;
    app.enqueue(note("e", "ada")).await;
    app.deploy(&[traced(&collector), event_file("Note", "", &rule("rule", "'email'"))]).await;
    app.post("/dead-letters/replay", "{}").await.expect(200);
    app.advance("1s").await;

    let spans = spans(&collector);
    assert_eq!(
        sorted(column(&spans, "name")),
        ["accept Note", "attempt email", "dead letter", "operator replay", "outcome sent"]
    );
    let story = app.get("/why?id=e").await;
    assert_eq!(column(&spans, "traceId"), [story["events"][0]["traceId"].as_str().unwrap(); 5]);
}

#[tokio::test]
async fn an_unsampled_trace_is_not_exported_and_a_dead_collector_holds_nothing_up() {
    let (collector, endpoint) = (Receiver::start().await, Receiver::start().await);
    let app = App::with(&[traced(&collector)]).await;
    let unsampled = [("/traceparent", json!(format!("00-{TRACE}-{PUBLISHER}-00")))];
    app.enqueue(with(webhook("unsampled", &endpoint.url), &unsampled)).await;
    assert_eq!(collector.count(), 0);
    assert!(endpoint.calls()[0].header("traceparent").ends_with("-00"));

    collector.will_answer(&[500; 10]);
    app.enqueue(webhook("e", &endpoint.url)).await;
    assert_eq!((collector.count() > 0, app.list("/dev/outcomes").await.len()), (true, 2));
}
