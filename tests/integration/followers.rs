//! Fallbacks and escalations.

use serde_json::json;

use crate::support::{
    App, Client, Receiver, SETTINGS, column, event, event_file, file, note, rule, with,
};

#[tokio::test]
async fn the_next_channel_is_tried_only_when_the_one_before_fails() {
    let app = App::with_rule("'push'", "fallback = ['sms', 'email']").await;
    let device = |name| format!("arn:aws:sns:eu-west-1:123456789012:endpoint/GCM/shop/{name}");
    let to = |name| json!({"id": name, "pushEndpoint": device(name), "email": "a@example.com"});
    app.publish(event("fine", "Note", to("fine"))).await;
    app.publish(event("dead", "Note", to("gone.fail.test"))).await;
    app.advance("2s").await;
    assert_eq!(
        app.fates("fine").await,
        ["email skipped not_needed", "push sent", "sms skipped not_needed"]
    );
    assert_eq!(
        app.fates("dead").await,
        ["email sent", "push failed endpoint_disabled", "sms skipped no_address"]
    );
    assert_eq!(column(&app.list("/suppressions").await, "address"), [device("gone.fail.test")]);
}

#[tokio::test]
async fn a_fallback_waits_neither_for_a_missing_address_nor_for_the_whole_schedule() {
    let app = App::with_rule("'sms'", "fallback = ['email']").await;
    app.enqueue(note("none", "a")).await;
    assert_eq!(app.fates("none").await, ["email sent", "sms skipped no_address"]);
    app.enqueue(with(note("down", "a"), &[("/data/to/phone", json!("+15005550000"))])).await;
    app.advance("2m").await;
    assert_eq!(app.fates("down").await, ["email sent", "sms failed retries_exhausted"]);
}

#[tokio::test]
async fn what_is_still_unread_escalates() {
    let app = App::with_rule("'inbox'", "escalate = { after = '15m', channels = ['email'] }").await;
    app.publish(note("read", "a")).await;
    app.publish(note("unread", "b")).await;
    app.advance("14m").await;
    app.inbox_of("a").await.post("/inbox/read-all", "").await.expect(200);
    assert!(app.sent().await.is_empty());
    app.advance("2m").await;
    assert_eq!(app.fates("read").await, ["email skipped not_needed", "inbox sent"]);
    assert_eq!(app.fates("unread").await, ["email sent", "inbox sent"]);
}

#[tokio::test]
async fn reading_a_fallback_also_keeps_someone_else_from_being_told() {
    let options =
        "fallback = ['inbox']\nescalate = { after = '1h', channels = ['email'], to = 'data.lead' }";
    let app = App::with_rule("'push'", options).await;
    for name in ["reads", "away"] {
        app.publish(with(note(name, name), &[("/data/lead/email", json!("lead@example.com"))]))
            .await;
    }
    app.advance("1m").await;
    app.inbox_of("reads").await.post("/inbox/read-all", "").await.expect(200);
    app.advance("2h").await;
    assert_eq!(column(&app.sent().await, "subject"), ["About away"]);
}

#[tokio::test]
async fn a_message_keeps_its_whole_schedule_if_no_fallback_can_reach_the_person() {
    let settings = SETTINGS.replace(r#""2h"]"#, r#""2m", "2m"]"#) + "[categories.news]";
    let rule = rule("rule", "'webhook'") + "fallback = ['sms', 'email']\ncategory = 'news'";
    let app = App::with(&[file("tocsin.toml", &settings), event_file("Note", "", &rule)]).await;
    app.call("PUT", "/recipients/a/preferences", json!({"news": {"email": false}}))
        .await
        .expect(200);
    let receiver = Receiver::start().await;
    receiver.will_answer(&[503; 4]);
    app.publish(with(note("e", "a"), &[("/data/to/webhookUrl", json!(receiver.url))])).await;
    app.advance("1h").await;
    assert_eq!(
        app.fates("e").await,
        ["email skipped not_needed", "sms skipped not_needed", "webhook sent"]
    );
}

#[tokio::test]
async fn an_opt_out_of_one_fallback_leaves_the_way_open_for_the_next() {
    let rule = rule("rule", "'push'") + "fallback = ['sms', 'email']\ncategory = 'news'";
    let app = App::with(&[
        file("tocsin.toml", &format!("{SETTINGS}[categories.news]")),
        event_file("Note", "", &rule),
    ])
    .await;
    app.call("PUT", "/recipients/a/preferences", json!({"news": {"sms": false}})).await.expect(200);
    app.publish(with(note("e", "a"), &[("/data/to/phone", json!("+15550001111"))])).await;
    app.advance("1m").await;
    assert_eq!(
        app.fates("e").await,
        ["email sent", "push skipped no_address", "sms skipped opted_out"]
    );
}

#[tokio::test]
async fn an_escalations_expiry_counts_from_its_own_turn() {
    let options = "expires = '30m'\nescalate = { after = '1h', channels = ['email'] }";
    let app = App::with_rule_at("2027-03-01T12:00:00Z", "'inbox'", options).await;
    for (name, until) in [("soon", "13:20"), ("late", "13:40")] {
        app.put_recipient(name, json!({"quietHours": {"from": "12:30", "to": until}})).await;
        app.publish(note(name, name)).await;
    }
    app.advance("3h").await;
    assert_eq!(app.sent_at("subject").await, ["2027-03-01T13:20 About soon"]);
    assert_eq!(app.fates("late").await, ["email skipped expired", "inbox sent"]);
}

#[tokio::test]
async fn an_escalation_outlasts_the_record_of_the_message_that_it_follows() {
    let app = App::with_rule("'email'", "escalate = { after = '70d', channels = ['email'] }").await;
    app.publish(note("read", "a")).await;
    app.publish(note("unread", "b")).await;
    app.advance("1d").await;
    let first = app.list("/notifications?eventId=read&status=sent").await.remove(0);
    app.post(&Client::path_of(&first, "read"), "").await.expect(200);
    app.advance("70d").await;
    assert_eq!(
        column(&app.sent().await, "subject"),
        ["About read", "About unread", "About unread"]
    );
}

#[tokio::test]
async fn a_repair_repeats_neither_what_a_fallback_replaced_nor_what_goes_at_most_once() {
    let once = rule("rule", "'email'") + "on_unknown = 'fail'";
    let replaced = rule("rule", "'sms'") + "fallback = ['email']";
    let app = App::with(&[event_file("Once", "", &once), event_file("Note", "", &replaced)]).await;
    app.publish(event("once", "Once", json!({"email": "a@unknown.fail.test"}))).await;
    app.publish(with(note("replaced", "a"), &[("/data/to/phone", json!("+15005550000"))])).await;
    app.advance("5m").await;

    let dry_run =
        app.post("/notifications/failed/retry", json!({"dryRun": true})).await.expect(200);
    assert_eq!(column(dry_run["preview"].as_array().unwrap(), "outcome"), ["skip"; 2]);
    let job = app.post("/notifications/failed/retry", json!({})).await.expect(200)["job"].take();
    assert_eq!([&job["matched"], &job["changed"]], [2, 0]);
    for failed in app.list("/notifications/failed").await {
        let before = app.attempts(&failed).await.len();
        app.retry(&failed, "").await.expect(409);
        app.retry(&failed, "?force=true").await.expect(200);
        assert_eq!(app.attempts(&failed).await.len(), before + 1);
    }
}
