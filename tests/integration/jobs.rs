//! Bulk repairs: their dry runs, and the jobs that carry them out.

use serde_json::{Value, json};
use tocsin_domain::{
    provider::Reply,
    time::{MINUTE, SECOND},
};

use crate::{
    support::{
        App, Client, SETTINGS, column, email, event, event_file, file, note, rule, sorted, with,
    },
    world::{Fault, World},
};

const RETRY: &str = "/notifications/failed/retry";

/// A world in which this many messages have failed, and the provider is well again.
async fn after_an_outage(messages: usize) -> (World, Client) {
    let world = World::usual();
    world.state().behaviour = Box::new(|_| Reply::Rejected("no".to_owned()));
    (0..messages)
        .for_each(|n| world.enqueue(email(&format!("e-{n}"), &format!("{n}@example.com"))));
    world.run(SECOND * 5).await;
    world.state().behaviour = Box::new(|_| Reply::Accepted(None));
    let client = world.client().await;
    (world, client)
}

fn path_of(answer: &Value) -> String {
    format!("/jobs/{}", answer["job"]["id"].as_str().unwrap())
}

fn progress(job: &Value) -> String {
    format!("{} {}/{}", job["status"].as_str().unwrap(), job["done"], job["matched"])
}

fn fates(answer: &Value) -> Vec<String> {
    let fate = |row: &Value| {
        let parts = ["recipient", "outcome", "reason", "text"].map(|field| row[field].as_str());
        parts
            .into_iter()
            .flatten()
            .map(|part| part.split(':').next().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    sorted(answer["preview"].as_array().unwrap().iter().map(fate).collect())
}

#[tokio::test(start_paused = true)]
async fn a_job_keeps_to_its_rate_and_stops_when_cancelled() {
    let (world, client) = after_an_outage(60).await;
    let started = client.post(RETRY, json!({"rate": 2})).await.expect(200);
    assert_eq!(
        (&started["matched"], progress(&started["job"])),
        (&json!(60), "running 4/60".to_owned())
    );
    world.run(SECOND * 11).await;
    let cancelled = client.post(&(path_of(&started) + "/cancel"), "").await.expect(200);
    assert_eq!(progress(&cancelled), "cancelled 24/60");
    world.run(MINUTE * 3).await;
    assert_eq!(world.delivered().len(), 24);

    let rest = client.post(RETRY, json!({"rate": 10})).await.expect(200);
    world.run(MINUTE).await;
    assert_eq!(progress(&client.get(&path_of(&rest)).await), "done 36/36");
    assert_eq!(
        sorted(world.delivered()),
        sorted((0..60).map(|n| format!("{n}@example.com")).collect())
    );
    assert_eq!(column(&client.list("/jobs").await, "status"), ["done", "cancelled"]);
    client.post(RETRY, json!({"rate": 0})).await.expect(422);
}

#[tokio::test(start_paused = true)]
async fn a_job_carries_on_through_crashes_and_lost_hints() {
    let (world, client) = after_an_outage(40).await;
    let started = client.post(RETRY, json!({"rate": 5})).await.expect(200);
    world.script(Fault::Lost, 3, |call| call.operation == "hint");
    world.script(Fault::CrashAfter, 1, |call| call.text.contains(r#"{\"retry\":{\"by"#));
    world.script(Fault::CrashBefore, 1, |call| call.text.contains(r#"\"ended\":[\"done"#));
    world.run(MINUTE * 10).await;
    assert_eq!(world.state().struck.len(), 3);
    assert_eq!(client.get(&path_of(&started)).await["status"], "done");
    assert_eq!(
        sorted(world.delivered()),
        sorted((0..40).map(|n| format!("{n}@example.com")).collect())
    );
}

#[tokio::test(start_paused = true)]
async fn a_job_ends_though_its_messages_fail_again_or_cannot_be_written() {
    let (world, client) = after_an_outage(12).await;
    world.state().behaviour = Box::new(|_| Reply::Rejected("still no".to_owned()));
    world.script(Fault::Denied, usize::MAX, |call| call.text.contains(r#"\"i\":\"e-7\""#));
    let started = client.post(RETRY, json!({"rate": 1})).await.expect(200);
    world.run(MINUTE * 10).await;
    let job = client.get(&path_of(&started)).await;
    assert_eq!((progress(&job), &job["changed"]), ("done 12/12".to_owned(), &json!(11)));
    assert_eq!(world.state().received.len(), 12 + 11);
}

#[tokio::test]
async fn a_dry_run_says_who_would_get_what_and_a_fixed_template_renders_afresh() {
    let catalog = |body: &str| {
        let rule = rule("rule", "'email'").replace("data.text", body) + "category = 'news'";
        [
            file("tocsin.toml", &format!("{SETTINGS}\n[categories.news]")),
            event_file("Note", "", &rule),
        ]
    };
    let app = App::with(&catalog("data.txet")).await;
    for name in ["ada", "bob"] {
        app.enqueue(note(name, name)).await;
    }
    app.enqueue(event("cy", "Note", json!("cy"))).await;
    let causes = app.get("/notifications/failed/causes").await["causes"].take();
    assert_eq!(column(causes.as_array().unwrap(), "count"), ["2", "1"]);
    assert_eq!(column(causes.as_array().unwrap(), "reason"), ["template", "unknown_recipient"]);

    app.deploy(&catalog("data.text")).await;
    app.call("PUT", "/recipients/bob/preferences", json!({"*": {"*": false}})).await.expect(200);
    let before = app.list("/notifications/audit").await;
    assert_eq!(
        fates(&app.post(RETRY, json!({"dryRun": true})).await.expect(200)),
        ["ada send text of ada", "bob skip opted_out", "cy fail unknown_recipient"]
    );
    assert_eq!(app.list("/notifications/audit").await, before);
    let preview = app.get(&Client::path_of(&app.message("ada").await, "preview")).await;
    assert_eq!(preview["subject"], "About ada");

    assert_eq!(app.post(RETRY, json!({"reason": "template"})).await.expect(200)["matched"], 2);
    app.advance("1s").await;
    assert_eq!(column(&app.sent().await, "text"), ["text of ada"]);
    assert_eq!(app.fates("bob").await, ["email skipped opted_out"]);
}

#[tokio::test]
async fn a_preview_gives_a_reader_no_working_link_and_nothing_sensitive() {
    let catalog = |settings| {
        let rule =
            rule("rule", "'email'").replace("data.text", "links.unsubscribe") + "category = 'news'";
        [
            file("tocsin.toml", &format!("{SETTINGS}\n[categories.news]")),
            event_file("Note", settings, &rule),
        ]
    };
    let app = App::with(&catalog("")).await;
    app.enqueue(note("e", "ada")).await;
    let (reader, path) =
        (app.with_new_key("read", None).await, Client::path_of(&app.message("e").await, "preview"));
    let follow = async |link: &Value| {
        app.browser("")
            .post(&link.as_str().unwrap().replace("https://tocsin.example", ""), "")
            .await
            .status
    };
    assert_eq!(follow(&reader.get(&path).await["text"]).await, 404);
    app.deploy(&catalog("sensitive = true")).await;
    assert_eq!(reader.get(&path).await["text"], "[hidden: this type is sensitive]");
    assert_eq!(follow(&app.sent().await[0]["text"]).await, 200);
}

#[tokio::test]
async fn a_replays_dry_run_sees_repeats_conflicts_and_recipients_that_the_event_makes() {
    let app = App::start().await;
    let (to, text) = (json!({"id": "ada", "email": "ada@example.com"}), "/data/text");
    app.enqueue(event("new", "Note", to.clone())).await;
    app.enqueue(event("seen", "Note", to.clone())).await;
    app.enqueue(with(event("seen", "Note", to.clone()), &[(text, json!("other"))])).await;
    let rule = rule("rule", "'email'").replace("'data.to'", "'data.to.id'");
    app.deploy(&[event_file("Note", "recipient = 'data.to'", &rule)]).await;
    let dry_run = async || {
        fates(&app.post("/dead-letters/replay", json!({"dryRun": true})).await.expect(200))
    };
    assert_eq!(dry_run().await[0], "ada send other");

    app.publish(event("seen", "Note", to)).await;
    let repeat = "close it repeats an event that was taken in";
    assert_eq!(dry_run().await, ["ada send text of new", repeat, "refuse conflict"]);
}

#[tokio::test]
async fn a_corrected_letter_is_replayed_and_its_original_is_kept() {
    let app = App::start().await;
    let (broken, large) =
        (event("e", "Emial", json!({"email": "ada@example.com"})), "x".repeat(20_000));
    app.enqueue(&broken).await;
    let path = format!("/dead-letters/{}", column(&app.list("/dead-letters").await, "id")[0]);
    let correct = async |body: &Value| app.call("PUT", &format!("{path}/correction"), body).await;
    correct(&json!("a first try")).await.expect(200);
    let fixed = with(broken.clone(), &[("/type", json!("Email")), ("/data/text", json!(large))]);
    correct(&fixed).await.expect(200);
    app.post("/dead-letters/replay", "{}").await.expect(200);
    app.advance("1s").await;

    assert_eq!(column(&app.sent().await, "text"), [large]);
    let letter = app.get(&path).await;
    assert_eq!([&letter["body"], &letter["correction"]], [&broken.to_string(), &fixed.to_string()]);
    correct(&fixed).await.expect(409);

    app.post("/recipients/ada@example.com/erase", "").await.expect(200);
    for path in [&path, "/archive", "/notifications/audit", "/jobs"] {
        assert!(!app.get(path).await.to_string().contains("ada@"), "{path}");
    }
}

#[tokio::test]
async fn a_correction_neither_reaches_into_another_tenant_nor_shows_what_is_sensitive() {
    let app = App::with(&[event_file("Note", "sensitive = true", &rule("rule", "'email'"))]).await;
    let acme = app.with_new_key("operate", Some("acme")).await;
    app.enqueue(with(event("e", "Emial", json!("a")), &[("/tenant", json!("acme"))])).await;
    let path =
        format!("/dead-letters/{}/correction", column(&acme.list("/dead-letters").await, "id")[0]);
    let of = |tenant| with(email("e", "a@example.com"), &[("/tenant", json!(tenant))]);
    let bounce = json!({"eventType": "Bounce", "mail": {"destination": []}, "bounce": {
        "bounceType": "Permanent", "bouncedRecipients": [{"emailAddress": "a@example.com"}],
    }});
    for body in
        [of("victim"), email("e", "a@example.com"), json!([of("acme"), of("victim")]), bounce]
    {
        // Not even by a key that spans tenants, since the letter's own could then read it.
        for client in [&acme, &*app] {
            client.call("PUT", &path, &body).await.expect(409);
        }
    }
    acme.call("PUT", &path, with(of("acme"), &[("/type", json!("Note"))])).await.expect(200);
    let letter = path.trim_end_matches("/correction");
    assert_eq!(
        [&acme.get(letter).await["correction"], &app.get(letter).await["correction"]]
            .map(Value::is_string),
        [false, true]
    );
    app.call("PUT", &path, of("acme")).await.expect(200);
    assert_eq!(acme.post("/dead-letters/replay", "{}").await.expect(200)["job"]["changed"], 1);
}
