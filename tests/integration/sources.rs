//! Versions, signed webhooks, and silence.

use serde_json::json;
use tocsin_domain::signing::SigningSecret;

use crate::support::{
    App, Client, Receiver, SETTINGS, column, email, event_file, file, rule, webhook, with,
};

fn two_versions(kind: &str, channel: &str) -> [(String, String); 3] {
    let upcast = "[upcast.v2]\nrename = { text = 'words.main' }\nset = { cents = '(data.sum * 100) | round | int' }\nremove = ['sum']";
    let rule = rule("rule", channel).replace("data.text }}", "data.words.main }} {{ data.cents }}");
    [
        event_file(kind, upcast, &rule),
        file(&format!("{kind}/v1.schema.json"), r#"{"required": ["sum"]}"#),
        file(&format!("{kind}/v2.schema.json"), r#"{"required": ["words", "cents"]}"#),
    ]
}

#[tokio::test]
async fn an_old_version_is_upcast_for_templates_and_recorded_as_it_came() {
    let app = App::with(&two_versions("Email", "'email'")).await;
    app.enqueue(with(email("old", "a@example.com"), &[("/data/sum", json!(19.9))])).await;
    let new =
        [("/dataversion", json!(2)), ("/data/words/main", json!("new")), ("/data/cents", json!(5))];
    app.publish(with(email("new", "a@example.com"), &new)).await;
    assert_eq!(column(&app.sent().await, "text"), ["text of old 1990", "new 5"]);
    assert_eq!(
        (&app.message("old").await["version"], &app.message("new").await["version"]),
        (&json!(1), &json!(2))
    );

    let incomplete = json!({"id": "x", "source": "shop", "type": "Email", "data": {"sum": 1}});
    let problem = app.post("/events", incomplete).await.expect(422);
    assert_eq!(problem["detail"], "after its upcast, data: \"words\" is a required property");
}

#[tokio::test]
async fn a_message_that_waits_through_a_new_version_is_upcast_too() {
    let (app, receiver) = (App::start().await, Receiver::start().await);
    receiver.will_answer(&[500]);
    app.enqueue(with(webhook("e", &receiver.url), &[("/data/sum", json!(1))])).await;
    app.deploy(&two_versions("Webhook", "'webhook'")).await;
    app.advance("1m").await;
    let body: serde_json::Value = serde_json::from_str(&receiver.calls()[1].body).unwrap();
    assert_eq!((&body["dataversion"], &body["data"]["cents"]), (&json!(2), &json!(100)));
}

pub async fn signed_source(scheme: &str, files: &[(String, String)]) -> (App, Client, String) {
    let settings =
        format!("{SETTINGS}[sources.hub]\nwebhook = {{ scheme = '{scheme}', secret = 'hub' }}");
    let app = App::with(&[files, &[file("tocsin.toml", &settings)]].concat()).await;
    let secret = app.get("/dev/secrets/hub").await["secret"].as_str().unwrap().to_owned();
    let keyless = Client { key: String::new(), ..app.clone() };
    (app, keyless, secret)
}

pub fn from_github(client: &Client, secret: &str, (id, event): (&str, &str), body: &str) -> Client {
    use hmac::{KeyInit, Mac};
    let mac =
        hmac::Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    let signature: String =
        mac.finalize().into_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
    (client.with_header("x-github-delivery", id).with_header("x-github-event", event))
        .with_header("x-hub-signature-256", &format!("sha256={signature}"))
}

#[tokio::test]
async fn github_is_let_in_by_its_signature_and_what_is_refused_is_kept() {
    let (app, keyless, secret) =
        signed_source("github", &[file("h/event.toml", "type = 'issues.opened'\nsource = 'hub'")])
            .await;
    let post = async |secret: &str, id, event, signed: &str, sent: &str| {
        from_github(&keyless, secret, (id, event), signed).post("/events/webhook/hub", sent).await
    };
    let (body, form) = (r#"{"action": "opened"}"#, "payload=%7B%22action%22%3A+%22opened%22%7D");
    post("wrong", "1", "issues", body, body).await.expect(401);
    post(&secret, "1", "issues", body, "{}").await.expect(401);
    keyless.post("/events/webhook/hub", body).await.expect(401);
    from_github(&keyless, &secret, ("1", "issues"), body)
        .post("/events/webhook/shop", body)
        .await
        .expect(401);
    assert!(app.list("/notifications/audit").await.is_empty());

    let receipt = post(&secret, "1", "issues", body, body).await.expect(202);
    assert_eq!(
        (&receipt[0]["type"], &post(&secret, "1", "issues", form, form).await.expect(202)),
        (&json!("issues.opened"), &receipt)
    );
    post(&secret, "2", "star", body, body).await.expect(202);
    assert_eq!(column(&app.list("/dead-letters").await, "type"), ["star.opened"]);
}

#[tokio::test]
async fn a_standard_webhook_needs_a_fresh_signature_and_cannot_speak_for_another_source() {
    let (app, keyless, secret) =
        signed_source("standard", &[file("h/event.toml", "type = 'paid'\nsource = 'hub'")]).await;
    let secret = SigningSecret::try_from(secret).unwrap();
    let post = async |id: &str, age: i64, body: &str| {
        let at = app.stack.now().seconds() - age;
        let signatures = format!("v1,b2xk {}", secret.sign(id, at, body));
        let signed =
            keyless.with_header("webhook-id", id).with_header("webhook-timestamp", &at.to_string());
        signed.with_header("webhook-signature", &signatures).post("/events/webhook/hub", body).await
    };
    post("1", 600, r#"{"type": "paid"}"#).await.expect(401);
    assert_eq!(post("1", 0, r#"{"type": "paid"}"#).await.expect(202)[0]["eventId"], "1");
    assert_eq!(
        post("2", 0, &email("e", "a@example.com").to_string()).await.expect(202)[0]["reason"],
        "wrong_source"
    );
}

#[tokio::test]
async fn silence_is_noticed_even_of_a_type_that_has_never_arrived() {
    let expected = |kind| event_file(kind, "expect_every = '1h'", &rule("rule", "'email'"));
    let app = App::with(&[expected("Email"), expected("Never")]).await;
    let silent = async || {
        let mut types = app.list("/event-types").await;
        types.retain(|kind| kind["silent"] == true);
        column(&types, "type")
    };
    app.advance("50m").await;
    app.publish(email("e", "a@example.com")).await;
    assert!(silent().await.is_empty());

    app.advance("15m").await;
    assert_eq!(silent().await, ["Never"]);
    assert_eq!(
        app.call("GET", "/health/report", "").await.expect(503)["problems"],
        json!(["type `Never` is silent"])
    );
    let seen =
        app.list("/event-types").await.into_iter().find(|kind| kind["type"] == "Email").unwrap();
    assert!(
        seen["lastSeenAt"].is_string() && seen["events"] == 1 && seen["sentMessages"] == 1,
        "{seen}"
    );
    app.advance("1h").await;
    assert_eq!(silent().await, ["Email", "Never"]);
}

#[tokio::test]
async fn health_watches_the_bridge_of_a_source_with_an_exchange() {
    let app =
        App::with(&[file("tocsin.toml", &format!("{SETTINGS}[sources.hr]\nexchange = 'hr'"))])
            .await;
    let status = async || app.call("GET", "/health/report", "").await.status;
    app.advance("1s").await;
    assert_eq!(status().await, 503);
    app.post("/bridges/heartbeat", json!({"source": "hr", "bindings": []})).await.expect(200);
    assert_eq!(status().await, 200);
    app.advance("6m").await;
    assert_eq!(status().await, 503);
}
