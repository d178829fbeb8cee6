//! Delays, cancellation, digests, throttles, expiry, fallback and escalation.

use serde_json::{Value, json};
use tocsin_domain::time::{HOUR, MINUTE, SECOND};

use crate::{
    support::{App, Client, catalog_with, column, event, event_file, note, rule, sorted, with},
    world::{World, record},
};

#[tokio::test]
async fn a_delay_and_a_time_of_the_events_own_are_waited_for() {
    for terms in ["delay = '2h'", "send_at = 'data.at'"] {
        let app = App::with_rule("'email'", terms).await;
        let at = (app.stack.now() + HOUR * 2).to_string();
        app.publish(with(note("e", "a"), &[("/data/at", json!(at))])).await;
        app.advance("119m").await;
        assert_eq!(app.fates("e").await, ["email pending delay"], "{terms}");
        app.advance("2m").await;
        assert_eq!(app.fates("e").await, ["email sent"], "{terms}");
    }
}

async fn with_reminders() -> App {
    let reminder = rule("rule", "'email'") + "delay = '1h'\ncancel_key = 'data.to.id'";
    App::with(&[
        event_file("Note", "", &reminder),
        event_file("Done", "cancels = ['data.to.id']", ""),
    ])
    .await
}

fn done(id: &str, name: &str) -> Value {
    with(note(id, name), &[("/type", json!("Done"))])
}

#[tokio::test]
async fn a_later_event_or_the_api_cancels_and_says_so_when_it_is_too_late() {
    let app = with_reminders().await;
    for name in ["by-event", "by-key", "by-id", "late"] {
        app.publish(note(name, name)).await;
    }
    app.publish(done("done", "by-event")).await;
    app.publish(with(done("other tenant", "late"), &[("/tenant", json!("other"))])).await;
    let answer = app.post("/notifications/cancel", json!({"key": "by-key"})).await.expect(200);
    assert_eq!(answer, json!({"cancelled": 1, "tooLate": 0, "done": true}));
    app.post(&Client::path_of(&app.message("by-id").await, "cancel"), "").await.expect(200);
    for name in ["by-event", "by-key", "by-id"] {
        assert_eq!(app.fates(name).await, ["email cancelled cancelled"], "{name}");
    }
    app.advance("61m").await;
    assert_eq!(column(&app.sent().await, "to"), ["late@example.com"]);

    app.publish(done("done late", "late")).await;
    app.advance("5s").await;
    let outcomes = column(&app.list("/dev/outcomes").await, "type");
    assert_eq!(outcomes.iter().filter(|kind| *kind == "tocsin.message.cancel_too_late").count(), 1);
}

#[tokio::test]
async fn a_cancellation_covers_an_earlier_event_that_arrives_after_it_and_no_later_one() {
    let app = with_reminders().await;
    let before = app.stack.now().to_string();
    app.advance("1m").await;
    app.publish(done("done", "a")).await;
    app.advance("1m").await;
    app.publish(with(note("overtaken", "a"), &[("/time", json!(before))])).await;
    app.publish(note("new", "a")).await;
    app.advance("61m").await;
    assert_eq!(app.fates("overtaken").await, ["email cancelled cancelled"]);
    assert_eq!(app.fates("new").await, ["email sent"]);
}

/// A rule that sends one email for a window's events, with their ids as its body.
pub fn digest_rule(window: &str) -> String {
    let body = "{% for one in events %}{{ one.id }} {% endfor %}";
    rule("rule", "'email'").replace("{{ data.text }}", body)
        + &format!("digest.window = '{window}'\n")
}

#[tokio::test]
async fn a_digest_gathers_by_recipient_key_and_window() {
    let app =
        App::with(&[event_file("Note", "", &(digest_rule("10m") + "digest.key = 'data.topic'"))])
            .await;
    let about = |id, name, topic| with(note(id, name), &[("/data/topic", json!(topic))]);
    for (id, name, topic) in [("1", "a", "x"), ("2", "a", "y"), ("3", "b", "x"), ("4", "a", "x")] {
        app.publish(about(id, name, topic)).await;
        app.advance("1m").await;
    }
    assert_eq!(app.fates("1").await, ["email pending digest"]);
    app.advance("7m").await;
    app.publish(about("5", "a", "x")).await;
    app.advance("11m").await;
    assert_eq!(sorted(column(&app.sent().await, "text")), ["1 4 ", "2 ", "3 ", "5 "]);
    assert_eq!(app.fates("4").await, ["email skipped digested"]);
}

#[tokio::test(start_paused = true)]
async fn each_event_is_in_one_digest_though_flushes_race_and_events_arrive_meanwhile() {
    let world = World::new(0, catalog_with(&[event_file("Note", "", &digest_rule("1m"))]));
    let ids: Vec<_> = (0..80).map(|n| n.to_string()).collect();
    let first: Vec<_> = ids[..20].iter().map(|id| record(id, note(id, "a"))).collect();
    world.consume(&first).await;
    // All twenty come due at once, and so all try to flush.
    world.run(SECOND * 59).await;
    for id in &ids[20..] {
        world.enqueue(note(id, "a"));
        world.run(SECOND / 20).await;
    }
    world.run(MINUTE * 3).await;
    let bodies: Vec<_> = world.state().received.iter().map(|call| call.body.clone()).collect();
    let told = bodies.iter().flat_map(|body| body.split_whitespace().map(str::to_owned));
    assert_eq!((bodies.len(), sorted(told.collect())), (2, sorted(ids)));
}

#[tokio::test]
async fn digests_that_a_pause_held_back_follow_one_another_at_once() {
    let app = App::with_rule("'email'", "digest.window = '1m'").await;
    app.post("/pauses", json!({})).await.expect(200);
    for id in 0..30 {
        app.publish(note(&id.to_string(), "a")).await;
        app.advance(if id % 2 == 0 { "1s" } else { "2m" }).await;
    }
    app.post("/pauses/resume", json!({})).await.expect(200);
    app.advance("15s").await;
    assert_eq!(app.sent().await.len(), 15);
}

#[tokio::test]
async fn a_throttle_counts_for_each_recipient_over_a_sliding_window() {
    let app = App::with_rule("'email'", "throttle = { limit = 2, per = '1h' }").await;
    for (id, name, fate, then) in [
        ("1", "a", "email sent", "30m"),
        ("2", "a", "email sent", "1m"),
        ("3", "a", "email skipped over_limit", "1m"),
        ("4", "b", "email sent", "29m"),
        ("5", "a", "email sent", "1m"),
        ("6", "a", "email skipped over_limit", "1m"),
    ] {
        app.publish(note(id, name)).await;
        assert_eq!(app.fates(id).await, [fate], "{id}");
        app.advance(then).await;
    }
}

#[tokio::test]
async fn a_message_that_is_useless_when_late_expires() {
    let app = App::with_rule("'email'", "expires = '10m'").await;
    app.publish(event("e", "Note", json!({"email": "a@fail.test"}))).await;
    app.advance("3h").await;
    assert_eq!(app.fates("e").await, ["email skipped expired"]);
    assert_eq!(app.attempts(&app.message("e").await).await.len(), 3);
}

#[tokio::test]
async fn an_urgent_rule_passes_quiet_hours() {
    let rules = rule("usual", "'email'") + &rule("urgent", "'sms'") + "urgent = true";
    let app =
        App::at(Some("2025-11-01T05:00:00Z"), catalog_with(&[event_file("Note", "", &rules)]))
            .await;
    let quiet = json!({"from": "22:00", "to": "08:00"});
    let to = json!({"email": "a@example.com", "phone": "+15550001111", "timeZone": "America/Chicago", "quietHours": quiet});
    app.publish(event("e", "Note", to)).await;
    assert_eq!(app.fates("e").await, ["email pending quiet_hours", "sms sent"]);
}

#[tokio::test(start_paused = true)]
async fn an_urgent_message_overtakes_a_backlog() {
    let settings = crate::support::SETTINGS.replace("[retry]", "rate = 5\n[retry]");
    let urgent = event_file("Note", "", &(rule("rule", "'email'") + "urgent = true"));
    let world =
        World::new(0, catalog_with(&[urgent, crate::support::file("tocsin.toml", &settings)]));
    world.enqueue(event(
        "all",
        "Email",
        (0..400).map(|n| json!({"email": format!("{n}@example.com")})).collect(),
    ));
    world.run(SECOND * 10).await;
    world.enqueue(note("reset", "urgent"));
    world.run(SECOND * 4).await;
    let delivered = world.delivered();
    assert!(
        delivered.len() < 200 && delivered.contains(&"urgent@example.com".to_owned()),
        "{delivered:?}"
    );
}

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
async fn of_two_events_that_replace_each_other_at_one_time_the_later_is_sent() {
    let reminder = rule("rule", "'email'") + "delay = '1h'\ncancel_key = 'data.to.id'";
    let app = App::with(&[event_file("Note", "cancels = ['data.to.id']", &reminder)]).await;
    let time = json!(app.stack.now().to_string());
    for id in ["1", "2", "3"] {
        app.publish(with(note(id, "a"), &[("/time", time.clone())])).await;
        app.advance("1s").await;
    }
    app.advance("61m").await;
    assert_eq!(column(&app.sent().await, "subject"), ["About 3"]);
}

#[tokio::test]
async fn reading_a_fallback_also_keeps_someone_else_from_being_told() {
    let terms =
        "fallback = ['inbox']\nescalate = { after = '1h', channels = ['email'], to = 'data.lead' }";
    let app = App::with_rule("'push'", terms).await;
    for name in ["reads", "away"] {
        app.publish(with(note(name, name), &[("/data/lead/email", json!("lead@example.com"))]))
            .await;
    }
    app.advance("1m").await;
    app.inbox_of("reads").await.post("/inbox/read-all", "").await.expect(200);
    app.advance("2h").await;
    assert_eq!(column(&app.sent().await, "subject"), ["About away"]);
}
