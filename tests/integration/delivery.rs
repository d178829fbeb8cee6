//! From a rule to what is sent.

use serde_json::json;

use crate::support::{
    App, Client, SETTINGS, catalog_with, column, event, event_file, file, rule, sorted, with,
};

#[tokio::test]
async fn each_channel_gets_its_own_rendering_of_the_same_words() {
    let rules = "[[notify]]\nname = 'all'\nto = 'data.to'\nchannels = ['email', 'sms', 'inbox']\n\
                 subject = '{{ data.text }}'\nbody = '{{ recipient.name }} owes {{ data.sum }} 🔔'\n\
                 html = { file = 'mail.html' }";
    let app = App::with(&[
        event_file("Bill", "", rules),
        file("Bill/mail.html", "<b>{{ recipient.name }}</b>"),
    ])
    .await;
    app.put_recipient(
        "c-1",
        json!({"name": "O'Neil & Sons", "email": "a@example.com", "phone": "+1 555 000 1111"}),
    )
    .await;
    app.publish(r#"{"id":"e","source":"shop","type":"Bill","data":{"to":"c-1","text":"a\r\nb 🔔","sum":19.90}}"#).await;

    let mut sent = app.sent().await;
    sent.sort_by_key(|sent| sent["channel"].to_string());
    assert_eq!(column(&sent, "to"), ["a@example.com", "+15550001111"]);
    assert_eq!(column(&sent, "text"), ["O'Neil & Sons owes 19.90 🔔"; 2]);
    assert_eq!(column(&sent, "subject"), ["a b 🔔", "null"]);
    assert_eq!(column(&sent, "html"), ["<b>O&#x27;Neil &amp; Sons</b>", "null"]);
    assert_eq!(sent[0]["from"], "Shop <shop@example.com>");
    let inbox = app.list("/notifications?recipient=c-1&channel=inbox").await;
    assert_eq!(column(&inbox, "body"), ["O'Neil & Sons owes 19.90 🔔"]);
}

#[tokio::test]
async fn the_inbox_never_repeats_and_is_read_once() {
    let app = App::start().await;
    app.publish(event("e", "Inbox", json!({"id": "c-1"}))).await;
    let message = app.message("e").await;
    app.retry(&message, "?force=true").await.expect(409);
    for _ in 0..2 {
        assert!(
            app.post(&Client::path_of(&message, "read"), "").await.expect(200)["readAt"]
                .is_string()
        );
    }
    assert_eq!(app.get("/notifications/stats").await["readMessages"], 1);
    assert_eq!(
        column(&app.list("/dev/outcomes").await, "type"),
        ["tocsin.message.sent", "tocsin.message.read"]
    );
}

#[tokio::test]
async fn one_bad_recipient_spoils_nothing_for_the_others() {
    let app = App::start().await;
    let to = json!([
        {"email": "a@example.com"}, {"email": "A@Example.com"}, {"email": "nonsense"},
        {"phone": "+15550001111"}, "stranger", null,
    ]);
    app.publish(event("e", "Email", to)).await;

    let messages = app.messages("e").await;
    let ends = column(&messages, "status").into_iter().zip(column(&messages, "reasonCode"));
    assert_eq!(
        sorted(ends.map(|(status, reason)| format!("{status} {reason}")).collect()),
        ["failed invalid_recipient", "failed unknown_recipient", "sent null", "skipped no_address"],
    );
    let notes = &app.get("/notifications/processed/e").await["notes"];
    assert_eq!(notes[0]["why"], "item 5 of `data.to` is missing or null");

    app.put_recipient("stranger", json!({"email": "b@example.com"})).await;
    let unknown = &app.list("/notifications/failed?reason=unknown_recipient").await[0];
    assert_eq!(app.retry(unknown, "").await.expect(200)["delivered"], true);
    assert_eq!(column(&app.sent().await, "to"), ["a@example.com", "b@example.com"]);
}

#[tokio::test]
async fn a_missing_value_fails_the_message_until_the_template_is_fixed() {
    let app = App::start().await;
    app.publish(with(
        event("e", "Email", json!({"email": "a@example.com"})),
        &[("/data/text", json!(null))],
    ))
    .await;
    let message = app.message("e").await;
    assert!(message["reason"].as_str().unwrap().starts_with("template: body: `data.text` is null"));
    assert_eq!((&message["status"], &message["attemptCount"]), (&json!("failed"), &json!(0)));

    let fixed = rule("rule", "'email'").replace("data.text", "data.text | default(\"none\")");
    app.deploy(&[event_file("Email", "", &fixed)]).await;
    app.retry(&message, "").await.expect(200);
    assert_eq!(column(&app.sent().await, "text"), ["none"]);
}

#[tokio::test]
async fn only_to_keeps_everyone_else_from_being_sent_to() {
    let app =
        App::with(&[file("tocsin.toml", &format!("only_to = ['@example.com']\n{SETTINGS}"))]).await;
    app.publish(event("e", "Both", json!([{"email": "qa@example.com"}, {"email": "real@example.org", "phone": "+15550001111"}]))).await;
    assert_eq!(column(&app.sent().await, "to"), ["qa@example.com"]);
    assert_eq!(app.list("/notifications?status=skipped&reason=not_allowed").await.len(), 2);
}

#[tokio::test]
async fn quiet_hours_defer_a_message() {
    let app = App::at(Some("2025-11-02T04:00:00Z"), catalog_with(&[])).await;
    let quiet = json!({"from": "22:00", "to": "08:00"});
    app.put_recipient(
        "c-1",
        json!({"email": "a@example.com", "timeZone": "America/Chicago", "quietHours": quiet}),
    )
    .await;
    app.publish(event("e", "Email", json!("c-1"))).await;
    assert_eq!(app.message("e").await["dueAt"], "2025-11-02T14:00:00.000Z");
    app.advance("9h 59m").await;
    assert!(app.sent().await.is_empty());
    app.advance("2m").await;
    assert_eq!(app.sent().await.len(), 1);
}

#[tokio::test]
async fn a_recipient_is_checked_before_it_is_stored_and_counted_once() {
    let app = App::start().await;
    for (bad, cause) in [
        (json!({"emial": "a@example.com"}), "emial"),
        (json!({"phone": "555 0100"}), "country code"),
        (json!({"timeZone": "Mars/Olympus"}), "IANA"),
    ] {
        let problem = app.call("PUT", "/recipients/c-1", bad).await.expect(422);
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem}");
    }
    for id in ["c-1", "c-1", "auth0%7C7", "gone"] {
        app.put_recipient(id, json!({"email": "a@example.com"})).await;
    }
    for _ in 0..2 {
        app.call("DELETE", "/recipients/gone", "").await.expect(204);
    }
    assert_eq!(sorted(column(&app.list("/recipients").await, "id")), ["auth0|7", "c-1"]);
    assert_eq!(app.get("/notifications/stats").await["recipients"], 2);
}
