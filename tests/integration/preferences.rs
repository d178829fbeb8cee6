//! Categories, opt-outs, and the pages that an email links to.

use serde_json::{Value, json};

use crate::support::{App, SETTINGS, event, event_file, file, note, rule, with};

/// `Note` goes by email as `news`, which can be opted out of, and to the inbox as `legal`, which cannot.
async fn app() -> App {
    let categories = "[categories.news]\nlabel = 'News <b>'\n[categories.legal]\nmandatory = true";
    let rules = rule("news", "'email'")
        + "category = 'news'\n"
        + &rule("legal", "'inbox'")
        + "category = 'legal'";
    App::with(&[
        file("tocsin.toml", &format!("{SETTINGS}{categories}")),
        event_file("Note", "", &rules),
    ])
    .await
}

async fn choose(app: &App, id: &str, preferences: Value) {
    app.call("PUT", &format!("/recipients/{id}/preferences"), preferences).await.expect(200);
}

const BOTH: [&str; 2] = ["email sent", "inbox sent"];
const MANDATORY_ONLY: [&str; 2] = ["email skipped opted_out", "inbox sent"];

#[tokio::test]
async fn a_recipients_choice_beats_the_tenants_and_neither_stops_what_is_mandatory() {
    let app = app().await;
    app.call("PUT", "/tenants/default", json!({"preferences": {"news": {"email": false}}}))
        .await
        .expect(200);
    choose(&app, "in", json!({"*": {"*": false}, "news": {"email": true}})).await;
    choose(&app, "out", json!({"*": {"*": false}})).await;
    for (name, expected) in [("in", BOTH), ("out", MANDATORY_ONLY), ("undecided", MANDATORY_ONLY)] {
        app.publish(note(name, name)).await;
        assert_eq!(app.fates(name).await, expected, "{name}");
    }
    app.call("PUT", "/recipients/a/preferences", json!({"nwes": {"email": false}}))
        .await
        .expect(422);
}

#[tokio::test]
async fn a_retry_respects_a_later_opt_out() {
    let app = app().await;
    app.publish(event("e", "Note", json!({"id": "a", "email": "a@fail.test"}))).await;
    choose(&app, "a", json!({"news": {"*": false}})).await;
    app.advance("1m").await;
    assert_eq!(app.fates("e").await, MANDATORY_ONLY);
}

#[tokio::test]
async fn a_post_unsubscribes_a_get_does_not_and_the_page_undoes_it() {
    let app = app().await;
    let (browser, mut count) = (app.browser(""), 0);
    let mut next = async |tenant| {
        count += 1;
        app.publish(with(note(&count.to_string(), "a"), &[("/tenant", json!(tenant))])).await;
        app.fates(&count.to_string()).await
    };
    next("shop").await;
    let link =
        app.sent().await[0]["unsubscribe"].as_str().unwrap().replace("https://tocsin.example", "");

    let page = browser.call("GET", &link, "").await;
    assert!(page.status == 200 && page.text.contains("News &lt;b&gt;"), "{}", page.text);
    browser.post(&link.replace("/unsubscribe/", "/unsubscribe/x"), "").await.expect(404);
    assert_eq!(next("shop").await, BOTH);

    browser.post(&link, "List-Unsubscribe=One-Click").await.expect(200);
    assert_eq!(next("shop").await, MANDATORY_ONLY);
    assert_eq!(next("other").await, BOTH);

    let link = link.replace("unsubscribe", "preferences");
    assert!(browser.call("GET", &link, "").await.text.contains(r#"name="wanted""#));
    browser.post(&link, "shown=news%2Femail&wanted=news%2Femail").await.expect(200);
    assert_eq!(next("shop").await, BOTH);
}

#[tokio::test]
async fn a_test_send_has_its_links() {
    let app = app().await;
    app.post("/events/test", json!({"event": note("e", "a"), "to": {"email": "qa@example.com"}}))
        .await
        .expect(202);
    app.advance("1s").await;
    assert!(app.sent().await[0]["unsubscribe"].is_string());
}

#[tokio::test]
async fn someone_without_an_id_opts_out_of_every_channel_by_their_email_in_any_case() {
    let rules = rule("news", "'email', 'sms'") + "category = 'news'";
    let app = App::with(&[
        file("tocsin.toml", &format!("{SETTINGS}[categories.news]")),
        event_file("Note", "", &rules),
    ])
    .await;
    choose(&app, "Cap@Example.com", json!({"news": {"*": false}})).await;
    app.publish(event("e", "Note", json!({"email": "CAP@example.com", "phone": "+15550001111"})))
        .await;
    assert_eq!(app.fates("e").await, ["email skipped opted_out", "sms skipped opted_out"]);
}
