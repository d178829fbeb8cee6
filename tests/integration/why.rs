//! The story of an event, a correlation or a person.

use serde_json::{Value, json};

use crate::support::{
    App, Client, SETTINGS, column, email, event, event_file, file, note, rule, with,
};

async fn why(client: &Client, query: &str) -> Value {
    client.get(&format!("/why?id={query}")).await
}

fn texts(subject: &Value) -> Vec<String> {
    column(subject["steps"].as_array().unwrap(), "text")
}

fn event_ids(story: &Value) -> Vec<String> {
    column(story["events"].as_array().unwrap(), "eventId")
}

#[tokio::test]
async fn an_events_story_has_its_repeats_rules_attempts_and_next_step() {
    let rules = rule("mail", "'email'") + &rule("large", "'sms'") + "when = 'data.total > 100'";
    let app = App::with(&[event_file("Note", "", &rules)]).await;
    let order =
        with(event("e", "Note", json!({"email": "a@fail.test"})), &[("/data/total", json!(5))]);
    app.enqueue(&order).await;
    app.enqueue(&order).await;
    app.post("/events", &order).await.expect(200);
    app.advance("10s").await;

    let story = why(&app, "e").await;
    assert_eq!(story["summary"], json!(["1 event and 1 message: 1 pending."]));
    assert_eq!(
        texts(&story["events"][0]),
        [
            "Received from `shop`.",
            "It came 2 more times, which changed nothing.",
            "Rule `mail` matched.",
            "Rule `large` did not match: `data.total > 100` is false.",
        ]
    );
    let (told, message) = (&story["events"][0]["messages"][0], app.message("e").await);
    assert_eq!(
        texts(told),
        [1, 2].map(|n| format!("Attempt {n}, by local-email, failed: simulated outage"))
    );
    assert_eq!(
        (&told["next"]["text"], &told["next"]["at"]),
        (&json!("Attempt 3 is due."), &message["dueAt"])
    );
    assert_eq!(why(&app, message["id"].as_str().unwrap()).await["events"], story["events"]);
}

#[tokio::test]
async fn a_persons_story_has_their_wishes_messages_and_dead_letters() {
    let settings = format!("{SETTINGS}\n[categories.news]");
    let news = event_file("Note", "", &(rule("rule", "'email'") + "category = 'news'"));
    let app = App::with(&[file("tocsin.toml", &settings), news]).await;
    app.put_recipient("ada", json!({"email": "ada@example.com"})).await;
    app.call("PUT", "/recipients/ada/preferences", json!({"news": {"email": false}}))
        .await
        .expect(200);
    app.enqueue(event("both", "Note", json!(["ada", {"id": "bob", "email": "bob@example.com"}])))
        .await;
    app.enqueue(event("typo", "Nte", json!({"email": "ADA@example.com"}))).await;
    app.enqueue(event("other", "Nte", json!("adam"))).await;

    let story = why(&app, "ada").await;
    assert_eq!(
        story["summary"],
        json!([
            "`ada` is a stored recipient of tenant `default`.",
            "They have opted out of `news` by `email`.",
            "1 event and 1 message: 1 skipped.",
            "Mentioning it: 1 dead letter.",
        ])
    );
    assert!(texts(&story["events"][0]["messages"][0])[0].starts_with("Skipped. opted_out"));
    assert_eq!(story["deadLetters"][0]["eventId"], "typo");
    let narrowed = why(&app, "both&recipient=bob").await;
    assert_eq!(narrowed["summary"], json!(["1 event and 1 message: 1 sent."]));
}

#[tokio::test]
async fn an_id_that_was_never_seen_says_so_and_points_at_dead_letters() {
    let app = App::with(&[event_file("Note", "sensitive = true", &rule("rule", "'email'"))]).await;
    app.enqueue(r#"{"id": "order-7", "cut off"#).await;
    app.enqueue(event("refused", "Unknown", json!("a"))).await;
    app.enqueue(with(note("hidden", "code-123"), &[("/time", json!("never"))])).await;

    let story = why(&app, "order-7").await;
    assert_eq!(story["summary"][0], "Tocsin has no event, message or recipient `order-7`.");
    assert_eq!(
        (&story["found"], &story["deadLetters"][0]["reason"]),
        (&json!(false), &json!("malformed"))
    );
    assert_eq!(why(&app, "order").await["deadLetters"], json!([]));
    let story = why(&app, "refused").await;
    assert_eq!(
        (&story["found"], &story["deadLetters"][0]["reason"]),
        (&json!(true), &json!("unknown_type"))
    );

    // A search must not let a reader guess at what they may not read.
    let reader = app.with_new_key("read", None).await;
    assert_eq!(why(&app, "code-123").await["deadLetters"][0]["eventId"], "hidden");
    assert_eq!(why(&reader, "code-123").await["deadLetters"], json!([]));
}

#[tokio::test]
async fn a_replayed_dead_letter_leads_to_what_became_of_its_event() {
    let app = App::start().await;
    app.enqueue(event("e", "Emial", json!({"email": "a@example.com"}))).await;
    let id = column(&app.list("/dead-letters").await, "id").remove(0);
    assert_eq!(why(&app, &id).await["events"], json!([]));

    let correction = format!("/dead-letters/{id}/correction");
    app.call("PUT", &correction, email("e", "a@example.com")).await.expect(200);
    app.post("/dead-letters/replay", json!({"ids": [id]})).await;
    app.advance("1m").await;
    assert_eq!(why(&app, &id).await["summary"][0], "1 event and 1 message: 1 sent.");
}

#[tokio::test]
async fn causes_are_followed_both_ways_within_a_tenant_and_a_circle_ends() {
    let app = App::start().await;
    for (id, cause, correlation, tenant) in [
        ("a", "d", "", "default"),
        ("b", "a", "", "default"),
        ("c", "b", "order-1", "default"),
        ("d", "c", "order-1", "default"),
        ("beside", "", "order-1", "default"),
        ("foreign", "a", "", "other"),
    ] {
        let fields =
            [("/causationid", cause), ("/correlationid", correlation), ("/tenant", tenant)];
        app.enqueue(with(email(id, "a@example.com"), &fields.map(|(at, text)| (at, json!(text)))))
            .await;
        app.advance("1s").await;
    }
    let story = why(&app, "b").await;
    assert_eq!(event_ids(&story), ["a", "b", "c", "d"]);
    assert_eq!(
        texts(&story["events"][1])[1..3],
        ["Caused by event `a`.", "It led to event `c` (Email)."]
    );
    assert_eq!(event_ids(&why(&app, "order-1").await), ["a", "b", "c", "d", "beside"]);
}
