//! What a release stored still opens. `tests/formats/README.md` says how each folder was made.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};

use crate::support::{App, Client, column, event, load_catalog, sorted, with};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/formats/1");

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target);
        } else {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

/// The local stack on a copy of the pinned data, at the moment when the old one was killed.
async fn reopen() -> (App, Value) {
    let folder = Path::new(FORMAT_1);
    let manifest = fs::read_to_string(folder.join("manifest.json")).unwrap();
    let manifest: Value = serde_json::from_str(&manifest).unwrap();
    let data = tempfile::tempdir().unwrap();
    copy_folder(&folder.join("data"), data.path());
    let catalog = load_catalog(&folder.join("catalog"));
    (App::open(data, manifest["now"].as_str(), catalog).await, manifest)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The named fields of each row, on one line. Null and zero are a dash.
fn lines(rows: &[Value], fields: &[&str]) -> Value {
    let cell = |value: &Value| match value {
        Value::String(text) => text.clone(),
        _ if value.is_null() || *value == 0 => "-".to_owned(),
        _ => value.to_string(),
    };
    let line = |row: &Value| fields.iter().map(|it| cell(&row[it])).collect::<Vec<_>>().join(" ");
    json!(sorted(rows.iter().map(line).collect()))
}

#[tokio::test]
async fn waiting_work_finishes_as_the_old_release_finished_it() {
    let (app, manifest) = reopen().await;
    app.post("/pauses/resume", json!({"type": "Paused"})).await.expect(200);
    app.post("/dead-letters/replay", "{}").await.expect(200);
    app.advance("1d").await;

    let expected = &manifest["finished"];
    let fields = ["id", "eventId", "channel", "status", "reasonCode", "attemptCount"];
    assert_eq!(lines(&app.list("/notifications").await, &fields), expected["messages"]);
    assert_eq!(lines(&app.sent().await, &["messageId", "to", "text"]), expected["sent"]);
    assert_eq!(app.get("/notifications/stats").await, expected["stats"]);
    assert!(app.list("/dead-letters").await.is_empty());
}

#[tokio::test]
async fn old_events_are_known_when_they_come_again() {
    let (app, manifest) = reopen().await;
    let events = manifest["events"].as_array().unwrap();
    for event in events.iter().filter(|event| event["type"] != "Mistyped") {
        app.post("/events", event).await.expect(200);
    }
    app.post("/events", with(events[0].clone(), &[("/data/text", json!("new"))])).await.expect(409);
    // Once before the upgrade, and twice since.
    let story = app.get("/why?id=sent").await.to_string();
    assert!(story.contains("It came 3 more times"), "{story}");
}

#[tokio::test]
async fn an_event_makes_messages_with_the_ids_that_it_always_did() {
    let (old, manifest) = reopen().await;
    let fresh = App::at(None, load_catalog(&Path::new(FORMAT_1).join("catalog"))).await;
    for event in manifest["events"].as_array().unwrap() {
        // Its webhook leads to a listener that is gone.
        if event["type"] != "Joined" {
            fresh.enqueue(event).await;
        }
    }
    let mut expected = old.list("/notifications").await;
    expected.retain(|message| message["type"] != "Joined");
    assert!(expected.len() > 20);
    assert_eq!(lines(&fresh.list("/notifications").await, &["id"]), lines(&expected, &["id"]));
}

#[tokio::test]
async fn new_events_meet_the_old_digest_throttle_lane_and_cancel_key() {
    let (app, _) = reopen().await;
    let to_ada = |id, kind| event(id, kind, json!("ada"));
    app.publish(to_ada("digest-3", "Digest")).await;
    app.publish(to_ada("throttle-2", "Throttled")).await;
    let earlier = [("/data/key", json!("k")), ("/data/sequence", json!(3))];
    app.publish(with(to_ada("order-3", "Ordered"), &earlier)).await;
    let answer = app.post("/notifications/cancel", json!({"key": "dropped"})).await.expect(200);
    app.advance("2h").await;

    assert_eq!(answer["cancelled"], 1);
    assert_eq!(app.fates("throttle-2").await, ["email skipped over_limit"]);
    assert_eq!(app.fates("order-3").await, ["email skipped superseded"]);
    let digest = "[digest-1][digest-2][text of digest-3]".to_owned();
    assert!(column(&app.sent().await, "text").contains(&digest));
}

#[tokio::test]
async fn old_opt_outs_suppressions_and_tenant_settings_still_hold() {
    let (app, _) = reopen().await;
    app.publish(event("to-cy", "Mail", json!("cy"))).await;
    app.publish(event("to-never", "Mail", json!({"email": "Never@example.com"}))).await;
    app.publish(event("to-gone", "Hook", json!({"webhookUrl": "https://gone.fail.test/"}))).await;

    assert_eq!(app.fates("to-cy").await, ["email skipped opted_out"]);
    assert_eq!(app.fates("to-never").await, ["email skipped suppressed"]);
    assert_eq!(app.message("to-gone").await["attemptCount"], 0);
    assert_eq!(app.get("/tenants/acme").await["from"], "Acme <acme@example.com>");
}

#[tokio::test]
async fn old_keys_sessions_links_and_webhook_secrets_still_work() {
    let (app, manifest) = reopen().await;
    let tenant_key = app.browser(text(&manifest["tenantKey"]));
    assert_eq!(column(&tenant_key.list("/notifications").await, "eventId"), ["theirs"]);
    app.browser(text(&manifest["revokedKey"])).call("GET", "/keys", "").await.expect(401);

    let browser: Client = app.browser("");
    let console = (browser.with_header("cookie", text(&manifest["cookie"])))
        .with_header("x-csrf-token", text(&manifest["csrf"]));
    console.get("/keys").await;

    let inbox = app.browser(text(&manifest["inboxToken"])).list("/inbox").await;
    assert_eq!(column(&inbox, "body"), ["unread", "code"]);

    browser.post(text(&manifest["unsubscribePath"]), "").await.expect(200);
    assert_eq!(app.get("/recipients/ada/preferences").await, json!({"news": {"email": false}}));

    for (url, secret) in manifest["webhookSecrets"].as_object().unwrap() {
        let shown = app.post("/webhooks/secret", json!({"url": url})).await.expect(200);
        assert_eq!(shown["secret"], *secret, "{url}");
    }
}

#[tokio::test]
async fn outcomes_that_are_reported_again_are_the_ones_that_were_published() {
    let (app, manifest) = reopen().await;
    app.stack.deployment().store.outbox.ask_for_rebuild(Default::default()).await.unwrap();
    app.advance("0s").await;
    let distinct = |outcomes: &[Value]| outcomes.iter().map(Value::to_string).collect();
    let published: BTreeSet<_> = distinct(manifest["outcomes"].as_array().unwrap());
    let again: BTreeSet<_> = distinct(&app.list("/dev/outcomes").await);
    assert!(published.len() > 10);
    assert_eq!(published.difference(&again).next(), None);
}

#[tokio::test(start_paused = true)]
async fn only_an_item_that_uses_something_new_is_written_in_format_2() {
    use crate::{
        support::{catalog_with, event, event_file, note, rule},
        world::World,
    };

    for (options, is_new) in [
        ("delay = '1h'\nexpires = '1h'\ncancel_key = 'event.id'\nfallback = ['sms']", false),
        ("digest.window = '1h'\nthrottle = { limit = 1, per = '1h' }", false),
        ("digest.window = '1h'\nfallback = ['sms']", true),
        ("digest.at = '09:00'", true),
        ("when = 'recipient.name'", true),
        ("except = \"{'group': 'muted'}\"", true),
    ] {
        let rule = rule("rule", "'email'") + options;
        // The second is left as a plan, which no worker has begun.
        for event in [note("e", "a"), event("e", "Note", json!({"group": "all"}))] {
            let world = World::new(0, catalog_with(&[event_file("Note", "", &rule)]));
            world.client().await.post("/events", &event).await.expect(202);
            let newest = world.items().iter().map(|item| item["v"]["N"].to_string()).max();
            assert_eq!(
                newest.unwrap(),
                if is_new { r#""2""# } else { r#""1""# },
                "{options} {event}"
            );
        }
    }
}
