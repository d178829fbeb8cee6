//! Delays, cancellation, throttles, expiry and urgency.

use serde_json::{Value, json};
use tocsin_domain::time::{HOUR, SECOND};

use crate::{
    support::{App, Client, catalog_with, column, event, event_file, note, rule, with},
    world::{World, record},
};

#[tokio::test]
async fn a_delay_and_a_time_of_the_events_own_are_waited_for() {
    for options in ["delay = '2h'", "send_at = 'data.at'"] {
        let app = App::with_rule("'email'", options).await;
        let at = (app.stack.now() + HOUR * 2).to_string();
        app.publish(with(note("e", "a"), &[("/data/at", json!(at))])).await;
        app.advance("119m").await;
        assert_eq!(app.fates("e").await, ["email pending delay"], "{options}");
        app.advance("2m").await;
        assert_eq!(app.fates("e").await, ["email sent"], "{options}");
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
async fn a_publishers_clock_that_is_ahead_does_not_disturb_cancelling() {
    let app = with_reminders().await;
    let ahead = |event, by: std::time::Duration| {
        with(event, &[("/time", json!((app.stack.now() + by).to_string()))])
    };
    app.publish(ahead(note("by-key", "a"), HOUR)).await;
    app.publish(ahead(note("by-event", "b"), SECOND * 30)).await;
    app.publish(ahead(done("next year", "c"), HOUR * 9000)).await;
    app.advance("1s").await;
    let answer = app.post("/notifications/cancel", json!({"key": "a"})).await.expect(200);
    assert_eq!(answer["cancelled"], 1);
    app.publish(done("done", "b")).await;
    app.publish(note("later", "c")).await;
    app.advance("2h").await;
    assert_eq!(column(&app.sent().await, "subject"), ["About later"]);
}

#[tokio::test]
async fn a_send_time_without_an_offset_is_in_each_recipients_zone() {
    let app = App::with_rule_at(
        "2027-03-20T00:00:00Z",
        "'email'",
        "send_at = 'data.at'\ndelay = '-1h'\nexpires = '10m'",
    )
    .await;
    for (id, zone) in
        [("vienna", "Europe/Vienna"), ("chicago", "America/Chicago"), ("moves", "Asia/Tokyo")]
    {
        app.put_recipient(id, json!({"email": format!("{id}@example.com"), "timeZone": zone}))
            .await;
    }
    // Vienna changes its clocks that night, and skips this time.
    let to = json!(["vienna", "chicago", "moves"]);
    app.publish(with(event("e", "Note", to), &[("/data/at", json!("2027-03-28 02:30"))])).await;
    app.call("PATCH", "/recipients/moves", json!({"timeZone": "Pacific/Honolulu"}))
        .await
        .expect(200);
    app.advance("10d").await;
    assert_eq!(
        app.sent_at("to").await,
        [
            "2027-03-28T00:30 vienna@example.com",
            "2027-03-28T06:30 chicago@example.com",
            "2027-03-28T11:30 moves@example.com"
        ]
    );

    app.publish(with(
        event("past", "Note", json!("vienna")),
        &[("/data/at", json!("2027-03-29T09:00"))],
    ))
    .await;
    assert_eq!(app.fates("past").await, ["email skipped expired"]);
    app.post("/events", with(note("never", "a"), &[("/data/at", json!("9999-12-31T00:00:00"))]))
        .await
        .expect(422);
    let date_alone = with(note("date", "a"), &[("/data/at", json!("2027-04-28"))]);
    let refusal = app.post("/events", date_alone).await.expect(422);
    assert!(refusal["detail"].as_str().unwrap().contains("time of day"), "{refusal}");
}

#[tokio::test]
async fn a_negative_delay_reminds_before_a_time_or_at_once_if_that_has_passed() {
    let app =
        App::with_rule_at("2030-01-01T00:00:00Z", "'email'", "send_at = 'data.at'\ndelay = '-24h'")
            .await;
    for (id, at) in [("far", "2030-01-03T09:30:00Z"), ("near", "2030-01-01T09:30:00Z")] {
        app.publish(with(note(id, "a"), &[("/data/at", json!(at))])).await;
    }
    app.advance("3d").await;
    assert_eq!(
        app.sent_at("subject").await,
        ["2030-01-01T00:00 About near", "2030-01-02T09:30 About far"]
    );
}

#[tokio::test]
async fn an_urgent_message_does_not_wait_for_an_earlier_ones_quiet_hours_or_delay() {
    let kind = |name, options| {
        event_file(
            name,
            "order = { key = 'data.to.id', sequence = 'data.step' }",
            &(rule("rule", "'email'") + options),
        )
    };
    let files = [
        kind("Plain", ""),
        kind("Late", "delay = '2d'"),
        kind("UrgentLate", "urgent = true\ndelay = '1d'"),
        kind("Urgent", "urgent = true"),
    ];
    let app = App::at(Some("2027-03-01T23:00:00Z"), catalog_with(&files)).await;
    app.put_recipient("a", json!({"quietHours": {"from": "22:00", "to": "08:00"}})).await;
    for (step, kind) in ["Plain", "Late", "UrgentLate", "Urgent"].into_iter().enumerate() {
        app.publish(with(note(kind, "a"), &[("/type", json!(kind)), ("/data/step", json!(step))]))
            .await;
    }
    app.advance("4d").await;
    assert_eq!(
        app.sent_at("subject").await,
        [
            "2027-03-01T23:00 About Urgent",
            "2027-03-02T08:00 About Plain",
            "2027-03-02T23:00 About UrgentLate",
            "2027-03-04T08:00 About Late"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn an_ordered_event_from_a_standard_queue_waits_for_one_that_it_overtook() {
    let order = "order = { key = 'data.to.id', sequence = 'data.step' }";
    let world = World::new(0, catalog_with(&[event_file("Note", order, &rule("rule", "'email'"))]));
    for step in [2, 1] {
        world
            .consume(&[record(
                "r",
                with(note(&step.to_string(), "a"), &[("/data/step", json!(step))]),
            )])
            .await;
        world.run(SECOND * 3).await;
    }
    world.run(SECOND * 10).await;
    let bodies: Vec<_> = world.state().received.iter().map(|call| call.body.clone()).collect();
    assert_eq!(bodies, ["text of 1", "text of 2"]);
}

#[tokio::test]
async fn an_ordered_event_that_has_expired_on_its_way_does_not_wait() {
    let order = "order = { key = 'data.to.id', sequence = 'event.id' }";
    let app =
        App::with(&[event_file("Note", order, &(rule("rule", "'email'") + "expires = '1m'"))])
            .await;
    app.enqueue(with(note("1", "a"), &[("/time", json!((app.stack.now() - HOUR).to_string()))]))
        .await;
    assert_eq!(app.fates("1").await, ["email skipped expired"]);
}
