//! What a tenant sets without a deploy, and what is kept from whom.

use serde_json::json;

use crate::support::{App, SETTINGS, column, email, event, event_file, file, note, rule, with};

#[tokio::test]
async fn a_tenant_has_its_own_sender_branding_and_channels() {
    let branded = rule("rule", "'email'").replace("{{ data.text }}", "{{ brand.name }}");
    let settings = format!("{SETTINGS}[branding]\nname = 'Shop'");
    let app = App::with(&[event_file("Note", "", &branded), file("tocsin.toml", &settings)]).await;
    let own = json!({
        "from": "north@example.com", "branding": {"name": "North"},
        "channels": {"Note": ["email", "inbox", "sms"]}, "disabledChannels": ["sms"],
    });
    let north = app.with_new_key("admin", Some("north")).await;
    north.call("PUT", "/tenants/north", &own).await.expect(403);
    app.call("PUT", "/tenants/north", &own).await.expect(200);
    app.call("PUT", "/tenants/north", json!({"channels": {"Nope": []}})).await.expect(422);

    let to = json!({"id": "a", "email": "a@example.com", "phone": "+15550001111"});
    app.publish(with(event("north", "Note", to.clone()), &[("/tenant", json!("north"))])).await;
    app.publish(event("other", "Note", to.clone())).await;
    app.publish(with(
        event("own", "Note", to),
        &[("/tenant", json!("north")), ("/channels", json!("inbox"))],
    ))
    .await;
    assert_eq!(
        app.fates("north").await,
        ["email sent", "inbox sent", "sms skipped channel_disabled"]
    );
    assert_eq!(app.fates("own").await, ["inbox sent"]);
    let sent = app.sent().await;
    assert_eq!(column(&sent, "from"), ["north@example.com", "Shop <shop@example.com>"]);
    assert_eq!(column(&sent, "text"), ["North", "Shop"]);
}

#[tokio::test]
async fn with_require_tenant_an_event_without_one_is_a_dead_letter() {
    let app =
        App::with(&[file("tocsin.toml", &format!("require_tenant = true\n{SETTINGS}"))]).await;
    app.enqueue(email("none", "a@example.com")).await;
    app.enqueue(with(email("some", "a@example.com"), &[("/tenant", json!("north"))])).await;
    assert_eq!(column(&app.list("/dead-letters").await, "reason"), ["no_tenant"]);
    assert_eq!(column(&app.sent().await, "subject"), ["About some"]);
}

#[tokio::test]
async fn only_an_admin_sees_a_sensitive_types_content() {
    let app =
        App::with(&[event_file("Note", "sensitive = true", &rule("rule", "'inbox', 'email'"))])
            .await;
    let secret = |event| with(event, &[("/data/text", json!("hush"))]);
    app.publish(secret(note("e", "a"))).await;
    app.enqueue(with(
        secret(note("refused", "a")),
        &[("/dataversion", json!("hush")), ("/source", json!("elsewhere"))],
    ))
    .await;
    let mut paths =
        ["/notifications", "/notifications/audit", "/notifications/processed/e", "/dead-letters"]
            .map(str::to_owned)
            .to_vec();
    for list in ["/notifications", "/dead-letters"] {
        paths.extend(column(&app.list(list).await, "id").iter().map(|id| format!("{list}/{id}")));
    }
    let (operator, mut shown_to_admin) = (app.with_new_key("operate", None).await, 0);
    for path in paths {
        let seen = operator.get(&path).await.to_string();
        assert!(!seen.contains("hush"), "{path}: {seen}");
        shown_to_admin += usize::from(app.get(&path).await.to_string().contains("hush"));
    }
    assert!(shown_to_admin >= 2);
    operator.post("/recipients/a/inbox-token", "").await.expect(403);
}

#[tokio::test]
async fn an_override_that_sends_sensitive_text_to_the_inbox_shows_it_only_to_an_admins_token() {
    let app = App::with(&[event_file("Note", "sensitive = true", &rule("rule", "'email'"))]).await;
    app.publish(with(note("e", "a"), &[("/channels", json!("inbox"))])).await;
    let operator = app.with_new_key("operate", None).await;
    let token = operator.post("/recipients/a/inbox-token", "").await.expect(200);
    assert_eq!(app.browser(token["token"].as_str().unwrap()).get("/inbox").await[0]["body"], "");
    assert_eq!(app.inbox_of("a").await.get("/inbox").await[0]["body"], "text of e");
}
