//! Later attempts: by the schedule, and by an operator.

use serde_json::json;
use tocsin_domain::time::Time;

use crate::support::{
    App, Client, Receiver, column, email, event, event_file, rule, sorted, webhook,
};

#[tokio::test]
async fn a_failing_provider_is_retried_on_the_schedule_and_then_given_up_on() {
    let app = App::start().await;
    app.enqueue(email("e", "a@fail.test")).await;
    app.advance("1d").await;

    let message = app.message("e").await;
    assert_eq!(message["reason"], "retries_exhausted: simulated outage");
    let attempts = app.list(&Client::path_of(&message, "attempts")).await;
    assert_eq!(column(&attempts, "attemptNumber"), ["1", "2", "3", "4"]);
    let starts: Vec<Time> =
        column(&attempts, "startedAt").iter().map(|at| at.parse().unwrap()).collect();
    for (pair, wait) in starts.windows(2).zip([5.0, 60.0, 7200.0]) {
        let waited = pair[1].since(pair[0]).as_secs_f64();
        assert!((wait - 1.0..wait * 1.2 + 5.0).contains(&waited), "{waited} for {wait}");
    }
    assert_eq!(app.list("/notifications/failed").await, [message]);
}

#[tokio::test]
async fn a_permanent_error_fails_at_once() {
    let app = App::start().await;
    app.enqueue(email("e", "a@reject.fail.test")).await;
    let message = app.message("e").await;
    assert_eq!((&message["status"], &message["attemptCount"]), (&json!("failed"), &json!(1)));
}

#[tokio::test]
async fn when_email_succeeds_and_sms_fails_only_the_sms_is_retried() {
    let app = App::start().await;
    app.enqueue(event("e", "Both", json!({"email": "a@example.com", "phone": "+15005550001"})))
        .await;
    app.advance("1d").await;
    let messages = app.messages("e").await;
    let counts = column(&messages, "channel").into_iter().zip(column(&messages, "attemptCount"));
    assert_eq!(
        sorted(counts.map(|(channel, count)| channel + &count).collect()),
        ["email1", "sms4"]
    );
    assert_eq!(app.sent().await.len(), 1);
}

#[tokio::test]
async fn two_recipients_that_both_fail_are_retried_independently() {
    let (app, soon, late) = (App::start().await, Receiver::start().await, Receiver::start().await);
    soon.will_answer(&[500]);
    late.will_answer(&[500, 500, 500]);
    app.enqueue(event("e", "Webhook", json!([{"webhookUrl": soon.url}, {"webhookUrl": late.url}])))
        .await;
    app.advance("1d").await;
    assert_eq!((soon.count(), late.count()), (2, 4));
    assert_eq!(column(&app.messages("e").await, "status"), ["sent", "sent"]);
}

#[tokio::test]
async fn an_unknown_result_is_retried_unless_the_rule_says_to_fail() {
    let app =
        App::with(&[event_file("Once", "", &(rule("rule", "'email'") + "on_unknown = 'fail'"))])
            .await;
    app.enqueue(email("usual", "a@unknown.fail.test")).await;
    app.enqueue(event("once", "Once", json!({"email": "b@unknown.fail.test"}))).await;
    app.advance("1d").await;
    assert_eq!(app.attempts(&app.message("usual").await).await, ["unknown"; 4]);
    let once = app.message("once").await;
    assert_eq!(
        (app.attempts(&once).await, &once["reasonCode"]),
        (vec!["unknown".to_owned()], &json!("unknown_result"))
    );
}

#[tokio::test]
async fn an_operator_gets_one_attempt_now_and_must_force_a_second_send() {
    let (app, receiver) = (App::start().await, Receiver::start().await);
    receiver.will_answer(&[500; 5]);
    app.enqueue(webhook("e", &receiver.url)).await;
    app.advance("1d").await;
    let message = app.message("e").await;
    let retry = async |query| {
        let answer = app.retry(&message, query).await.expect(200);
        format!("{} {} {}", answer["status"], answer["attemptCount"], answer["delivered"])
    };

    assert_eq!(retry("").await, r#""failed" 5 false"#);
    app.advance("1d").await;
    assert_eq!(retry("").await, r#""sent" 6 true"#);
    app.retry(&message, "").await.expect(409);
    assert_eq!(retry("?force=true").await, r#""sent" 7 true"#);

    let stats = app.get("/notifications/stats").await;
    assert_eq!(
        ["sentMessages", "failedMessages", "deliveryAttempts"].map(|name| &stats[name]),
        [1, 0, 7]
    );
    let key = &app.list("/keys").await[0]["id"];
    let audit = app
        .list(&format!("/notifications/audit?messageId={}", message["id"].as_str().unwrap()))
        .await;
    assert_eq!(audit.iter().filter(|entry| entry["by"] == *key).count(), 3);
}

#[tokio::test]
async fn failed_messages_can_be_retried_in_bulk() {
    let app = App::start().await;
    app.enqueue(event("e", "Both", json!(["a", "b"]))).await;
    let retry = async |body| app.post("/notifications/failed/retry", body).await;
    retry(json!({"chanel": "email"})).await.expect(422);
    assert_eq!(retry(json!({"dryRun": true})).await.expect(200)["matched"], 4);

    for id in ["a", "b"] {
        app.put_recipient(id, json!({"email": format!("{id}@example.com")})).await;
    }
    assert_eq!(retry(json!({"channel": "email"})).await.expect(200)["matched"], 2);
    app.advance("1s").await;
    assert_eq!(retry(json!({"channel": "email"})).await.expect(200)["matched"], 0);
    assert_eq!(sorted(column(&app.sent().await, "to")), ["a@example.com", "b@example.com"]);
}

#[tokio::test]
async fn a_waiting_message_is_still_sent_after_its_rule_is_renamed() {
    let (app, receiver) = (App::start().await, Receiver::start().await);
    receiver.will_answer(&[500]);
    app.enqueue(webhook("e", &receiver.url)).await;
    app.deploy(&[event_file("Webhook", "", &rule("renamed", "'webhook'"))]).await;
    app.enqueue(webhook("e", &receiver.url)).await;
    app.advance("1m").await;
    assert_eq!((&app.message("e").await["status"], receiver.count()), (&json!("sent"), 2));
}
