//! The webhook channel, against a real listener on loopback.

use serde_json::json;
use tocsin_domain::{signing::SigningSecret, time::Time};

use crate::support::{App, Receiver, SETTINGS, event, event_file, file, webhook, with};

#[tokio::test]
async fn the_bytes_sent_are_the_bytes_signed_and_the_id_is_the_same_on_every_attempt() {
    let (app, receiver) = (App::start().await, Receiver::start().await);
    receiver.will_answer(&[500, 503]);
    let data = format!(r#"{{"b":1.50,"a":2,"to":{{"webhookUrl":"{}"}}}}"#, receiver.url);
    app.enqueue(format!(
        r#"{{"id":"e","source":"shop","type":"Webhook","traceparent":"00-1-2-01","data":{data}}}"#
    ))
    .await;
    app.advance("5m").await;

    let message = app.message("e").await;
    assert_eq!(app.attempts(&message).await, ["failed", "failed", "sent"]);
    let secret_for =
        async |path, url| app.post(path, json!({"url": url})).await.expect(200)["secret"].clone();
    let secret = secret_for("/webhooks/secret", receiver.url.as_str()).await;
    assert_ne!(secret, secret_for("/webhooks/secret?tenant=other", receiver.url.as_str()).await);
    assert_ne!(secret, secret_for("/webhooks/secret", "https://example.com/").await);

    let secret: SigningSecret = serde_json::from_value(secret).unwrap();
    for call in receiver.calls() {
        assert!(call.body.ends_with(&format!(r#""data":{data}}}"#)), "{}", call.body);
        assert_eq!(
            (call.header("webhook-id"), call.header("traceparent")),
            (message["id"].as_str().unwrap(), "00-1-2-01")
        );
        let timestamp = call.header("webhook-timestamp").parse().unwrap();
        assert_eq!(
            call.header("webhook-signature"),
            secret.sign(call.header("webhook-id"), timestamp, &call.body)
        );
    }
}

#[cfg(feature = "corpus")]
#[test]
fn signatures_match_the_published_vectors() {
    let vectors = crate::support::corpus("standard-webhooks/vectors.json");
    for vector in serde_json::from_str::<[serde_json::Value; 2]>(&vectors).unwrap() {
        let secret: SigningSecret = serde_json::from_value(vector["secret"].clone()).unwrap();
        let [id, payload] = ["id", "payload"].map(|name| vector[name].as_str().unwrap());
        assert_eq!(
            secret.sign(id, vector["timestamp"].as_i64().unwrap(), payload),
            vector["signature"]
        );
    }
}

#[tokio::test]
async fn a_json_template_prints_values_as_json() {
    let rules = "[[notify]]\nname = 'r'\nto = 'data.to'\nchannels = ['webhook']\njson = '{\"say\": {{ data.text }}}'";
    let (app, receiver) =
        (App::with(&[event_file("Webhook", "", rules)]).await, Receiver::start().await);
    app.publish(with(webhook("e", &receiver.url), &[("/data/text", json!("\", \"admin\": \"1"))]))
        .await;
    assert_eq!(receiver.calls()[0].body, r#"{"say": "\", \"admin\": \"1"}"#);
}

#[tokio::test]
async fn a_private_address_is_refused_by_default_whether_named_or_literal() {
    let settings = SETTINGS.replace("\"127.0.0.0/8\"", "");
    let (app, receiver) =
        (App::with(&[file("tocsin.toml", &settings)]).await, Receiver::start().await);
    for (id, url) in [
        ("literal", receiver.url.clone()),
        ("named", receiver.url.replace("127.0.0.1", "localhost")),
    ] {
        app.publish(webhook(id, &url)).await;
        let reason = app.message(id).await["reason"].to_string();
        assert!(reason.contains("rejected: the address is private"), "{reason}");
    }
    assert_eq!(receiver.count(), 0);
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_a_long_answer_is_cut() {
    let (app, receiver, elsewhere) =
        (App::start().await, Receiver::start().await, Receiver::start().await);
    receiver.will_reply(302, &[("location", &elsewhere.url)], &"x".repeat(5_000_000));
    app.publish(webhook("e", &receiver.url)).await;
    let reason = app.message("e").await["reason"].to_string();
    assert!(reason.contains("retry: HTTP 302") && reason.len() < 400, "{reason}");
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn retry_after_is_waited_out_up_to_an_hour() {
    let (app, receiver) = (App::start().await, Receiver::start().await);
    for (id, asked, seconds) in [("short", "600", 600), ("long", "999999", 3600)] {
        receiver.will_reply(429, &[("retry-after", asked)], "");
        app.publish(webhook(id, &receiver.url)).await;
        let message = app.message(id).await;
        let [due, tried] =
            ["dueAt", "updatedAt"].map(|at| message[at].as_str().unwrap().parse::<Time>().unwrap());
        assert!((seconds..seconds + 10).contains(&due.since(tried).as_secs()), "{message}");
    }
}

#[tokio::test]
async fn an_endpoint_that_is_gone_is_disabled_until_an_operator_finds_it_back() {
    let (app, receiver) = (App::start().await, Receiver::start().await);
    receiver.will_answer(&[410]);
    for id in ["first", "second"] {
        app.publish(webhook(id, &receiver.url)).await;
        assert_eq!(app.message(id).await["reasonCode"], "endpoint_disabled");
    }
    assert_eq!(receiver.count(), 1);

    assert_eq!(app.retry(&app.message("second").await, "").await.expect(200)["delivered"], true);
    app.publish(webhook("third", &receiver.url)).await;
    assert_eq!(app.message("third").await["status"], "sent");
}

#[tokio::test]
async fn after_a_rotation_both_secrets_verify_with_the_reference_library_until_the_old_one_expires()
{
    let (app, receiver) = (App::start().await, Receiver::start().await);
    let mut verifiers = Vec::new();
    for rotate in [None, Some("1m")] {
        let shown = app
            .post("/webhooks/secret", json!({"url": receiver.url, "rotate": rotate}))
            .await
            .expect(200);
        verifiers.push(standardwebhooks::Webhook::new(shown["secret"].as_str().unwrap()).unwrap());
    }
    // The library refuses a timestamp that is five minutes off.
    for (id, expected) in [("during", [true, true]), ("after", [false, true])] {
        app.publish(webhook(id, &receiver.url)).await;
        let call = receiver.calls().pop().unwrap();
        assert_eq!(
            [0, 1].map(|n| verifiers[n].verify(call.body.as_bytes(), &call.headers).is_ok()),
            expected,
            "{id}"
        );
        app.advance("2m").await;
    }
}

#[tokio::test]
async fn slack_gets_text_that_mentions_nobody_and_a_revoked_hook_is_listed() {
    let (app, slack) = (App::with_rule("'slack'", "").await, Receiver::start().await);
    let to_slack = |id| {
        with(
            event(id, "Note", json!({"slackUrl": slack.url})),
            &[("/data/text", json!("<!channel> & co"))],
        )
    };
    slack.will_answer(&[200, 404]);
    for id in ["a", "b", "c"] {
        app.publish(to_slack(id)).await;
    }
    assert!(
        slack.calls()[0].body.contains("&lt;!channel&gt; &amp; co"),
        "{}",
        slack.calls()[0].body
    );
    assert_eq!(
        (slack.count(), app.fates("c").await),
        (2, vec!["slack failed endpoint_disabled".to_owned()])
    );
    assert_eq!(app.list("/suppressions").await[0]["cause"], "gone");
}

#[tokio::test]
async fn a_value_in_a_slack_link_cannot_become_a_mention() {
    let (app, slack) = (
        App::with_rule("'slack'", "slack = '<{{ data.text }}|Open>'").await,
        Receiver::start().await,
    );
    app.publish(with(
        event("e", "Note", json!({"slackUrl": slack.url})),
        &[("/data/text", json!("!channel"))],
    ))
    .await;
    assert!(slack.calls()[0].body.contains("<\u{200b}!channel|Open>"));
}
