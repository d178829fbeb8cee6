//! Locales, filters, partials, Markdown, lengths, previews and test sends.

use serde_json::{Value, json};

use crate::support::{App, column, event, event_file, file, tocsin, with};

fn rule_with(channel: &str, words: &str) -> (String, String) {
    event_file(
        "Note",
        "",
        &format!(
            "[[notify]]\nname = 'rule'\nto = 'data.to'\nchannels = ['{channel}']\nsubject = 'S'\n{words}"
        ),
    )
}

async fn sent_to(app: &App, to: Value, text: &str) -> Value {
    let id = app.sent().await.len().to_string();
    let to = with(to, &[("/email", json!("a@example.com"))]);
    app.publish(with(event(&id, "Note", to), &[("/data/text", json!(text))])).await;
    assert_eq!(app.message(&id).await["reason"], Value::Null);
    app.sent().await.pop().unwrap()
}

#[tokio::test]
async fn a_locale_falls_back_to_its_language_and_then_to_the_default() {
    let app = App::with(&[rule_with(
        "email",
        "body = 'January'\nlocales.de.body = 'Januar'\nlocales.de-AT.body = 'Jänner'",
    )])
    .await;
    for (locale, expected) in
        [("de-AT", "Jänner"), ("DE_at", "Jänner"), ("de-CH", "Januar"), ("fr", "January")]
    {
        assert_eq!(
            sent_to(&app, json!({"locale": locale}), "").await["text"],
            expected,
            "{locale}"
        );
    }
}

#[tokio::test]
async fn dates_numbers_and_plurals_follow_the_recipient() {
    let body = r#"body = '{{ data.text | datetime }} / {{ 1234.565 | number(2) }} / {{ 3 | plural(one="a", few="b", other="c") }}'"#;
    let app = App::with(&[rule_with("email", body)]).await;
    for (locale, zone, expected) in [
        ("en", "America/Chicago", "2025-11-01 18:30 CDT / 1,234.57 / c"),
        ("de", "Europe/Berlin", "2025-11-02 00:30 CET / 1.234,57 / c"),
        ("pl", "UTC", "2025-11-01 23:30 UTC / 1\u{a0}234,57 / b"),
    ] {
        assert_eq!(
            sent_to(&app, json!({"locale": locale, "timeZone": zone}), "2025-11-01T23:30:00Z")
                .await["text"],
            expected
        );
    }
}

#[tokio::test]
async fn markdown_gives_html_and_text_and_a_users_text_stays_text() {
    let words = r#"markdown = "**Hello** {{ data.text }}\n\n{% include 'bye.md' %}""#;
    let app = App::with(&[
        rule_with("email", words),
        file("templates/bye.md", "[Shop](https://shop.example/)"),
    ])
    .await;
    let text = "O'Neil & *Sons* <b> [x](https://example.net)";
    let mail = sent_to(&app, json!({}), text).await;
    let (html, plain) = (mail["html"].as_str().unwrap(), mail["text"].as_str().unwrap());
    assert!(
        html.contains("<strong>Hello</strong>")
            && html.contains("&amp; *Sons* &lt;b&gt; [x](https://example.net)"),
        "{html}"
    );
    assert_eq!(html.matches("href=").count(), 1, "{html}");
    assert!(
        plain.starts_with(&format!("Hello {text}\n")) && plain.contains("https://shop.example/"),
        "{plain}"
    );
}

#[tokio::test]
async fn html_can_extend_a_layout() {
    let words =
        r#"html = "{% extends 'frame.html' %}{% block main %}{{ data.text }}{% endblock %}""#;
    let app = App::with(&[
        rule_with("email", words),
        file("templates/frame.html", "<main>{% block main %}{% endblock %}</main>"),
    ])
    .await;
    assert_eq!(sent_to(&app, json!({}), "a<b").await["html"], "<main>a&lt;b</main>");
}

#[tokio::test]
async fn an_sms_that_is_too_long_for_its_alphabet_fails_whole() {
    let app = App::start().await;
    for (id, text, fate) in
        [("fits", "a".repeat(1500), "sms sent"), ("wide", "ж".repeat(1500), "sms failed template")]
    {
        app.publish(with(
            event(id, "Sms", json!({"phone": "+15550001111"})),
            &[("/data/text", json!(text))],
        ))
        .await;
        assert_eq!(app.fates(id).await, [fate]);
    }
}

#[tokio::test]
async fn a_test_send_goes_at_once_to_the_tester_alone_and_is_in_the_ledger() {
    let app = App::with_rule("'email'", "delay = '1h'").await;
    let test = json!({"event": crate::support::note("e", "customer"), "to": {"email": "tester@example.com"}});
    app.post("/events/test", test).await.expect(202);
    app.advance("1s").await;
    assert_eq!(column(&app.sent().await, "to"), ["tester@example.com"]);
    assert_eq!(column(&app.list("/notifications").await, "status"), ["sent"]);
}

#[test]
fn preview_renders_an_example() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let output = tocsin(&root)
        .args(["preview", "catalog/order-shipped/examples/shipped.json"])
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("Subject: Order 1042 has shipped"),
        "{output:?}"
    );
}
