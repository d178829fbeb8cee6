//! What cannot be processed is kept, and can be put through again.

use serde_json::json;
use tocsin_domain::time::MINUTE;

use crate::support::{App, SETTINGS, column, email, event, event_file, file, rule, sorted, with};

#[tokio::test]
async fn a_dead_letter_keeps_the_original_bytes_and_is_delivered_by_replay() {
    let app = App::start().await;
    let nameless =
        with(event("", "New", json!({"email": "a@example.com"})), &[("/id", json!(null))]);
    let body = format!("\u{feff}  {nameless:#}{}\r\n", " ".repeat(1000));
    app.enqueue(&body).await;
    let listed = app.list("/dead-letters").await.remove(0);
    let path = format!("/dead-letters/{}", listed["id"].as_str().unwrap());
    assert!(listed["body"].as_str().unwrap().len() < 600);
    assert_eq!(
        (&listed["reason"], &app.get(&path).await["body"]),
        (&json!("unknown_type"), &json!(body))
    );

    let replay = async || app.post("/dead-letters/replay", "{}").await.expect(200);
    let refused = replay().await;
    assert_eq!([&refused["matched"], &refused["job"]["changed"]], [1, 0]);
    app.deploy(&[event_file("New", "", &rule("rule", "'email'"))]).await;
    assert_eq!(replay().await["job"]["changed"], 1);
    assert_eq!(replay().await["matched"], 0);
    app.advance("1s").await;

    // The id it took from its queue message survives the replay.
    assert_eq!(app.message(listed["eventId"].as_str().unwrap()).await["status"], "sent");
    assert_eq!(app.get(&path).await["status"], "replayed");
}

#[tokio::test]
async fn filters_pick_what_is_listed_and_discarded() {
    let app = App::start().await;
    app.enqueue("nonsense").await;
    app.advance("1h").await;
    let middle = app.stack.now();
    app.enqueue(event("1", "Old", json!("a"))).await;
    app.enqueue(with(event("2", "Older", json!("a")), &[("/tenant", json!("acme"))])).await;

    for (query, expected) in [
        ("reason=Malformed".to_owned(), vec!["null"]),
        ("type=Old".to_owned(), vec!["1"]),
        ("tenant=acme".to_owned(), vec!["2"]),
        (format!("since={middle}"), vec!["1", "2"]),
        (format!("until={}", middle - MINUTE), vec!["null"]),
    ] {
        assert_eq!(
            sorted(column(&app.list(&format!("/dead-letters?{query}")).await, "eventId")),
            expected
        );
    }
    let discard = async |body| app.post("/dead-letters/discard", body).await;
    discard(json!({"reasons": ["malformed"]})).await.expect(422);
    discard(json!([])).await.expect(400);
    assert_eq!(discard(json!({"ids": []})).await.expect(200)["matched"], 0);
    assert_eq!(discard(json!({"dryRun": true})).await.expect(200)["matched"], 3);
    assert_eq!(discard(json!({"reason": "unknown_type"})).await.expect(200)["job"]["changed"], 2);
    assert_eq!(column(&app.list("/dead-letters").await, "reason"), ["malformed"]);
    let actions = column(&app.list("/notifications/audit?eventId=1").await, "action");
    assert_eq!(actions, ["dead_letter.discarded", "dead_letter.created"]);
}

#[tokio::test]
async fn an_event_from_another_sources_address_is_a_dead_letter() {
    let topics = "[sources.shop]\ntopic = 'arn:aws:sns:eu-west-1:1:shop'\n[sources.other]";
    let app = App::with(&[file("tocsin.toml", &SETTINGS.replace("[sources.shop]", topics))]).await;
    for (id, topic) in [("right", "shop"), ("wrong", "other")] {
        let message = email(id, "a@example.com").to_string();
        let topic = format!("arn:aws:sns:eu-west-1:1:{topic}");
        app.enqueue(
            json!({"Type": "Notification", "MessageId": id, "TopicArn": topic, "Message": message}),
        )
        .await;
    }
    app.post("/dev/queue?source=other", email("direct", "a@example.com")).await.expect(202);
    app.advance("1s").await;
    assert_eq!(column(&app.sent().await, "subject"), ["About right"]);
    assert_eq!(column(&app.list("/dead-letters").await, "reason"), ["wrong_source"; 2]);
}

#[tokio::test]
async fn outcomes_fed_back_in_do_not_loop_for_ever() {
    let about_outcomes = "type = 'tocsin.message.sent'\nsource = 'tocsin'\n[[notify]]\nname = 'r'\n\
                          to = \"{'id': 'ops'}\"\nchannels = ['inbox']\nbody = 'sent'";
    let settings = format!("{SETTINGS}[sources.tocsin]");
    let app =
        App::with(&[file("tocsin.toml", &settings), file("sent/event.toml", about_outcomes)]).await;
    app.enqueue(email("e", "a@example.com")).await;
    app.enqueue("nonsense").await;

    let mut fed = 0;
    while let Some(outcome) = app.list("/dev/outcomes").await.get(fed) {
        app.enqueue(outcome).await;
        app.enqueue(format!("garbled {outcome}")).await;
        fed += 1;
        assert!(fed < 50, "the loop does not end");
    }
    assert_eq!(app.list("/notifications?recipient=ops").await.len(), 3);
    assert_eq!(app.list("/dead-letters?reason=loop").await.len(), 2);
}
