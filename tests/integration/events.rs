//! Taking events in: receipts, repeats, conflicts and contracts.

use futures_util::{StreamExt, future::join_all, stream};
use serde_json::json;

use crate::support::{App, column, email, event, event_file, file, rule, sorted, with};

#[tokio::test]
async fn a_repeat_gets_the_first_receipt_and_a_conflict_is_refused() {
    let app = App::start().await;
    let body =
        |data: &str| format!(r#"{{"id":"e-1","source":"shop","type":"Email","data":{data}}}"#);
    let first = body(r#"{"to":{"email":"a@example.com"},"text":5.0}"#);
    let receipt = app.post("/events", first).await.expect(202);

    let respelled =
        format!("\u{feff}{}\r\n", body(r#"{ "text": 5.00, "to": {"email": "a@example.com"} }"#));
    assert_eq!(app.post("/events", respelled).await.expect(200), receipt);
    let changed = body(r#"{"to":{"email":"a@example.com"},"text":5.01}"#);
    assert_eq!(app.post("/events", &changed).await.expect(409)["reason"], "conflict");
    app.enqueue(&changed).await;

    assert_eq!(column(&app.sent().await, "text"), ["5.0"]);
    assert_eq!(column(&app.list("/dead-letters").await, "reason"), ["conflict"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_hundred_events_sent_eight_times_at_once_make_two_hundred_sets_of_messages() {
    let app = App::start().await;
    let storm = async |n: usize| {
        let to = json!({"email": format!("{n}@example.com"), "phone": format!("+1555000{n:04}")});
        let event = event(&format!("e-{n}"), ["Email", "Both"][n % 2], to);
        let submit = |copy: usize| {
            let (client, event) = ((*app).clone(), event.clone());
            tokio::spawn(async move {
                client.post(["/events", "/dev/queue"][copy % 2], event).await.status
            })
        };
        let statuses: Vec<_> = join_all((0..8).map(submit)).await.into_iter().flatten().collect();
        let over_http: Vec<_> = sorted(statuses.into_iter().step_by(2).collect());
        assert!(matches!(over_http[..], [200, 200, 200, 200 | 202]), "{over_http:?}");
    };
    stream::iter(0..200).for_each_concurrent(10, storm).await;
    app.advance("5m").await;

    let mut to = sorted(column(&app.sent().await, "to"));
    assert_eq!(to.len(), 300);
    to.dedup();
    assert_eq!(to.len(), 300);
    assert_eq!(app.list("/notifications").await.len(), 300);
    assert!(app.list("/dead-letters").await.is_empty());
    let stats = app.get("/notifications/stats").await;
    let counts = ["processedEvents", "messages", "sentMessages", "deliveryAttempts"]
        .map(|name| &stats[name]);
    assert_eq!(counts, [200, 300, 300, 300]);
}

#[tokio::test]
async fn the_same_id_from_another_tenant_or_source_is_another_event() {
    let other = "type = 'Email'\nsource = 'other'\n".to_owned() + &rule("rule", "'email'");
    let settings = crate::support::SETTINGS.to_owned() + "[sources.other]";
    let app = App::with(&[file("tocsin.toml", &settings), file("other/event.toml", &other)]).await;
    let first = email("1", "a@example.com");
    app.publish(&first).await;
    app.publish(with(first.clone(), &[("/tenant", json!("acme"))])).await;
    app.publish(with(first, &[("/source", json!("other"))])).await;

    let messages = app.messages("1").await;
    assert_eq!(app.sent().await.len(), 3);
    for message in &messages {
        assert_eq!(&app.get(&crate::support::Client::path_of(message, "")).await, message);
    }
    assert_eq!(app.get("/notifications/processed/1").await["others"], 2);
    assert_eq!(app.get("/notifications/processed/1?source=other").await["others"], 0);
}

#[tokio::test]
async fn an_idempotency_key_stands_in_for_a_missing_id() {
    let app = App::start().await;
    let nameless = with(email("", "a@example.com"), &[("/id", json!(null))]);
    assert_eq!(app.post("/events", &nameless).await.expect(400)["detail"], "`id` is missing");
    let client = app.with_header("idempotency-key", "k-1");
    assert_eq!(client.post("/events", &nameless).await.expect(202)["eventId"], "k-1");
    client.post("/events", &nameless).await.expect(200);
}

#[tokio::test]
async fn a_broken_contract_is_422_with_its_reason() {
    let schema = r#"{"properties": {"text": {"type": "string"}}}"#;
    let app = App::with(&[file("Email/v1.schema.json", schema)]).await;
    for (pointer, value, reason, detail) in [
        ("/type", json!("Emial"), "unknown_type", "did you mean `Email`?"),
        ("/source", json!("shoq"), "wrong_source", "declared for source `shop`"),
        ("/dataversion", json!(2), "unknown_version", "no version 2"),
        ("/dataversion", json!("new"), "unknown_version", "not a version number"),
        ("/data/text", json!(7), "schema", "data/text"),
        ("/time", json!("2001-01-01T00:00:00Z"), "too_old", "2001"),
    ] {
        let problem =
            app.post("/events", with(email("e", "a@example.com"), &[(pointer, value)])).await;
        assert_eq!(problem.headers["content-type"], "application/problem+json");
        let problem = problem.expect(422);
        assert_eq!(problem["reason"], reason);
        assert!(problem["detail"].as_str().unwrap().contains(detail), "{problem}");
    }
    let missing = app.call("GET", "/notifications/processed/e", "").await.expect(404);
    assert_eq!(missing["processed"], false);

    app.publish(email("e", "a@example.com")).await;
    let ledger = app.get("/notifications/processed/e").await;
    assert_eq!((&ledger["version"], &ledger["versionAssumed"]), (&json!(1), &json!(true)));
}

#[tokio::test]
async fn an_event_that_reaches_nobody_says_why() {
    let conditional = rule("big", "'email'") + "when = 'data.total > 100'";
    let app =
        App::with(&[event_file("Maybe", "", &conditional), event_file("Silent", "", "")]).await;
    let someone = json!({"email": "a@example.com"});
    for (event, why) in [
        (
            with(event("1", "Maybe", someone.clone()), &[("/data/total", json!(5))]),
            "`data.total > 100` is false",
        ),
        (event("2", "Maybe", someone.clone()), "`data.total` is undefined"),
        (event("3", "Email", json!(null)), "`data.to` is missing or null"),
        (event("4", "Email", json!([])), "`data.to` is empty"),
        (event("5", "Email", json!({"mail": "a@example.com"})), "has no id, email"),
        (event("6", "Silent", someone), "no rules"),
    ] {
        app.enqueue(&event).await;
        let ledger =
            app.get(&format!("/notifications/processed/{}", event["id"].as_str().unwrap())).await;
        assert_eq!((&ledger["processed"], &ledger["messageCount"]), (&json!(true), &json!(0)));
        assert!(ledger["reason"].as_str().unwrap().contains(why), "{ledger}");
    }
}

#[tokio::test]
async fn a_repeat_is_still_a_repeat_when_the_version_it_would_be_taken_as_has_changed() {
    let app = App::with(&[file("Email/v2.schema.json", "{}")]).await;
    app.publish(email("e", "a@example.com")).await;
    app.deploy(&[file("Email/v3.schema.json", "{}")]).await;
    app.post("/events", email("e", "a@example.com")).await.expect(200);
}
