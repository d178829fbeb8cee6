//! Digests, alone and with the other options.

use serde_json::{Value, json};
use tocsin_domain::time::{MINUTE, SECOND};

use crate::{
    support::{App, Client, catalog_with, column, event, event_file, note, rule, sorted, with},
    world::{World, record},
};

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

const IDS: &str = "{% for one in events %}{{ one.id }} {% endfor %}";

async fn with_digest(channels: &str, body: &str, options: &str) -> App {
    let rule = rule("rule", channels).replace("{{ data.text }}", body) + options;
    let files = [event_file("Note", "", &rule), event_file("Done", "cancels = ['data.key']", "")];
    App::at(Some("2027-03-26T22:05:00Z"), catalog_with(&files)).await
}

async fn publish_each(app: &App, events: impl IntoIterator<Item = Value>, apart: &str) {
    for event in events {
        app.publish(event).await;
        app.advance(apart).await;
    }
}

fn notes(ids: &str) -> Vec<Value> {
    ids.split(' ').map(|id| note(id, "a")).collect()
}

#[tokio::test]
async fn a_digest_stays_open_while_quiet_hours_or_a_pause_hold_it() {
    let app = with_digest("'email'", IDS, "digest.window = '15m'").await;
    app.put_recipient("a", json!({"quietHours": {"from": "22:00", "to": "08:00"}})).await;
    publish_each(&app, notes("1 2 3"), "4h").await;
    app.post("/pauses", json!({})).await.expect(200);
    publish_each(&app, notes("4 5 6"), "1h").await;
    app.post("/pauses/resume", json!({})).await.expect(200);
    app.advance("1h").await;
    assert_eq!(app.sent_at("text").await, ["2027-03-27T08:00 1 2 3", "2027-03-27T13:05 4 5 6"]);
}

#[tokio::test]
async fn an_event_that_breaks_the_template_fails_alone() {
    for bad in ["1", "2", "3"] {
        let body = "{% for one in events %}{{ one.id }}{{ one.data.mark }} {% endfor %}";
        let app = with_digest("'email'", body, "digest.window = '10m'").await;
        let mark = |id| with(note(id, "a"), &[("/data/mark", json!((id != bad).then_some("")))]);
        publish_each(&app, ["1", "2", "3"].map(mark), "1s").await;
        app.advance("11m").await;
        assert_eq!(column(&app.sent().await, "text"), ["1 2 3 ".replace(&format!("{bad} "), "")]);
        assert_eq!(app.fates(bad).await, ["email failed template"]);
    }
}

#[tokio::test]
async fn what_does_not_fit_the_channel_goes_in_parts() {
    let app =
        with_digest("'sms'", &IDS.replace("}} ", "}} {{ \"x\" * 300 }} "), "digest.window = '10m'")
            .await;
    let ids: Vec<_> = (10..22).map(|id| id.to_string()).collect();
    publish_each(
        &app,
        ids.iter().map(|id| event(id, "Note", json!({"phone": "+15550001111"}))),
        "1s",
    )
    .await;
    app.advance("11m").await;
    let parts = column(&app.sent().await, "text");
    let told: Vec<_> =
        parts.iter().flat_map(|part| part.split(' ')).filter(|word| word.len() == 2).collect();
    assert_eq!((parts.len(), told), (3, ids.iter().map(String::as_str).collect()));
}

#[tokio::test]
async fn a_digest_goes_to_the_newest_address() {
    let app = with_digest("'email'", IDS, "digest.window = '10m'").await;
    let to = [json!("old@example.com"), json!("new@example.com"), json!(null)];
    let events = notes("1 2 3")
        .into_iter()
        .zip(to)
        .map(|(event, to)| with(event, &[("/data/to/email", to)]));
    publish_each(&app, events, "1m").await;
    app.advance("10m").await;
    let sent = app.sent().await;
    assert_eq!([column(&sent, "to"), column(&sent, "text")], [["new@example.com"], ["1 2 3 "]]);
}

#[tokio::test]
async fn an_operator_previews_and_sends_the_whole_digest_from_any_of_its_messages() {
    let app = with_digest("'email'", IDS, "digest.window = '1h'").await;
    publish_each(&app, notes("1 2 3"), "1s").await;
    let second = app.message("2").await;
    let preview = app.get(&Client::path_of(&second, "preview")).await;
    assert_eq!([&preview["outcome"], &preview["text"]], ["send", "1 2 3 "]);
    assert_eq!(app.fates("1").await, ["email pending digest"]);

    app.retry(&second, "").await.expect(200);
    app.retry(&second, "?force=true").await.expect(200);
    app.advance("2h").await;
    assert_eq!(column(&app.sent().await, "text"), ["1 2 3 "; 2]);
}

#[tokio::test]
async fn a_calendar_digest_keeps_to_the_recipients_clock_when_it_changes_and_when_they_move() {
    let app = with_digest("'email'", IDS, "digest.at = '09:00'\nexpires = '1h'").await;
    app.put_recipient("a", json!({"timeZone": "Europe/Vienna"})).await;
    publish_each(&app, notes("1 2 3 4"), "8h").await;
    app.advance("2h").await;
    app.publish(note("5", "a")).await;
    app.put_recipient("a", json!({"timeZone": "America/Chicago"})).await;
    app.advance("3d").await;
    assert_eq!(
        app.sent_at("text").await,
        ["2027-03-27T08:00 1 2", "2027-03-28T07:00 3 4", "2027-03-29T07:00 5"]
    );
}

#[tokio::test]
async fn a_window_opens_when_the_delay_ends_and_a_cancelled_event_is_left_out() {
    let app =
        with_digest("'email'", IDS, "digest.window = '10m'\ndelay = '1h'\ncancel_key = 'event.id'")
            .await;
    publish_each(&app, notes("1 2 3 4 5"), "4m").await;
    app.publish(with(event("done", "Done", json!(null)), &[("/data/key", json!("1"))])).await;
    app.advance("2h").await;
    assert_eq!(app.sent_at("text").await, ["2027-03-26T23:19 2 3 4", "2027-03-26T23:31 5"]);
    let answer = app.post("/notifications/cancel", json!({"key": "3"})).await.expect(200);
    assert_eq!([&answer["cancelled"], &answer["tooLate"]], [0, 1]);
}

#[tokio::test]
async fn a_fallback_and_an_escalation_carry_the_same_digest() {
    let arn = |name| json!(format!("arn:aws:sns:eu-west-1:123456789012:endpoint/GCM/shop/{name}"));
    for (channel, options, device) in [
        ("'push'", "fallback = ['email']", json!(null)),
        ("'push'", "fallback = ['email']", arn("fail.test")),
        ("'inbox'", "escalate = { after = '5m', channels = ['email'] }", json!(null)),
    ] {
        let app = with_digest(channel, IDS, &format!("digest.window = '10m'\n{options}")).await;
        let events = notes("1 2 3")
            .into_iter()
            .map(|it| with(it, &[("/data/to/pushEndpoint", device.clone())]));
        publish_each(&app, events, "4m").await;
        app.advance("1h").await;
        assert_eq!(column(&app.sent().await, "text"), ["1 2 3 "], "{options} {device}");
    }
}

#[tokio::test]
async fn a_digest_lists_ordered_events_by_their_sequence() {
    let order = "order = { key = 'data.to.id', sequence = 'event.id' }";
    let app = App::with(&[event_file("Note", order, &digest_rule("10m"))]).await;
    publish_each(&app, notes("2 3 1"), "1m").await;
    app.advance("10m").await;
    assert_eq!(column(&app.sent().await, "text"), ["1 2 3 "]);
}

#[tokio::test]
async fn only_the_events_that_were_not_read_are_mailed() {
    let rules = rule("feed", "'inbox'") + &digest_rule("10m") + "unless_read = 'feed'";
    let app = App::with(&[event_file("Note", "", &rules)]).await;
    publish_each(&app, notes("1 2 3 4"), "1s").await;
    let inbox = app.inbox_of("a").await;
    let ids = column(&inbox.list("/inbox").await, "id");
    inbox.post(&format!("/inbox/{}/read", ids[3]), "").await.expect(200);
    inbox.post(&format!("/inbox/{}/archive", ids[1]), "").await.expect(200);
    app.advance("11m").await;
    assert_eq!(column(&app.sent().await, "text"), ["2 4 "]);
    assert_eq!(app.fates("3").await, ["email skipped already_read", "inbox sent"]);
}

#[tokio::test]
async fn a_digest_that_is_over_its_throttle_stays_open_until_there_is_room() {
    let app =
        with_digest("'email'", IDS, "digest.window = '10m'\nthrottle = { limit = 1, per = '3h' }")
            .await;
    publish_each(&app, notes("1 2 3"), "1h").await;
    app.advance("1h").await;
    assert_eq!(app.sent_at("text").await, ["2027-03-26T22:15 1", "2027-03-27T01:15 2 3"]);
}

#[tokio::test]
async fn a_digest_does_not_wait_for_the_window_that_its_rule_had_before() {
    let app = with_digest("'email'", IDS, "digest.at = '09:00'").await;
    app.publish(note("1", "a")).await;
    app.deploy(&[event_file("Note", "", &digest_rule("1m"))]).await;
    app.publish(note("2", "a")).await;
    app.advance("2m").await;
    assert_eq!(column(&app.sent().await, "text"), ["1 2 "]);
}
