//! Keys, roles and tenants.

use serde_json::{Value, json};
use tocsin_domain::{api_key::KeySecret, time::HOUR};

use crate::support::{App, Client, column, email, event, with};

const ROLES: [&str; 4] = ["publish", "read", "operate", "admin"];

/// Gives the tenant `victim` one of everything. Returns what to put in each path, by its start.
async fn victims_things(app: &App) -> Vec<(&'static str, String)> {
    let own = |event| with(event, &[("/tenant", json!("victim"))]);
    let admin = app.with_new_key("admin", Some("victim")).await;
    admin
        .call("PUT", "/recipients/victim-r", json!({"email": "victim@example.com"}))
        .await
        .expect(200);
    app.enqueue(own(email("victim-e", "victim@reject.fail.test"))).await;
    app.enqueue(own(event("victim-d", "Unknown", json!("victim-r")))).await;
    app.enqueue("victim: a body with no tenant").await;
    admin.post("/groups/g/members", json!({"add": ["victim-r"]})).await.expect(200);
    admin.post("/suppressions", json!({"address": "victim@example.com"})).await.expect(201);
    admin.call("PUT", "/tenants/victim", json!({"branding": {"name": "victim"}})).await.expect(200);
    admin.post("/pauses", json!({"channel": "push", "note": "victim"})).await.expect(200);
    admin.post("/dead-letters/replay", json!({"type": "victim"})).await.expect(200);
    app.advance("1s").await;
    let first = async |path| column(&admin.list(path).await, "id").remove(0);
    vec![
        ("/notifications/processed/", "victim-e".to_owned()),
        ("/notifications/", first("/notifications").await),
        ("/dead-letters/", first("/dead-letters").await),
        ("/recipients/", "victim-r".to_owned()),
        ("/events/webhook/", "shop".to_owned()),
        ("/keys/", first("/keys").await),
        ("/suppressions/", first("/suppressions").await),
        ("/groups/", "g".to_owned()),
        ("/tenants/", "victim".to_owned()),
        ("/inbox/", first("/notifications").await),
        ("/jobs/", first("/jobs").await),
    ]
}

fn path_for(route: &str, things: &[(&str, String)]) -> String {
    let Some((start, rest)) = route.split_once('{') else { return route.to_owned() };
    let (_, id) = things.iter().find(|(prefix, _)| start.starts_with(prefix)).expect(route);
    format!("{start}{id}{}", rest.split_once('}').unwrap().1)
}

fn body_for(method: &str, path: &str) -> Value {
    match (method, path) {
        (_, "/bridges/heartbeat") => json!({"source": "shop"}),
        (_, "/events" | "/events/forward") => {
            with(email("e", "a@example.com"), &[("/tenant", json!("victim"))])
        }
        (_, "/keys") => json!({"role": "admin", "tenant": "victim"}),
        (_, "/webhooks/secret") => json!({"url": "https://example.com/"}),
        (_, "/suppressions") => json!({"address": "a@example.com"}),
        (_, "/notifications/cancel") => json!({"key": "k"}),
        ("POST", "/groups/{id}/members") => json!({"add": ["a"]}),
        (_, "/purge") => json!({"until": "2999-01-01T00:00:00Z"}),
        (_, "/pauses" | "/pauses/resume") => json!({"channel": "push"}),
        (_, "/events/test") => json!({"event": email("e", "a@example.com"), "to": {}}),
        (_, "/imports/recipients") => json!({"id": "imported"}),
        ("PATCH", "/keys/{id}") => json!({"expiresAt": "2001-01-01T00:00:00Z"}),
        _ => json!({}),
    }
}

async fn everything(app: &App) -> Vec<Value> {
    let mut seen =
        vec![app.get("/notifications/stats?tenant=victim").await, app.get("/tenants/victim").await];
    for list in [
        "notifications",
        "notifications/audit",
        "dead-letters",
        "recipients",
        "keys",
        "suppressions",
        "groups/g/members",
        "jobs",
        "pauses",
        "archive",
    ] {
        seen.extend(app.list(&format!("/{list}?tenant=victim")).await);
    }
    seen
}

#[tokio::test]
async fn every_route_refuses_no_key_a_weak_role_and_another_tenant() {
    let app = App::start().await;
    let things = victims_things(&app).await;
    let before = everything(&app).await;
    let intruder = app.with_new_key("admin", Some("intruder")).await;
    let mut by_role = Vec::new();
    for role in ROLES {
        by_role.push(app.with_new_key(role, Some("idle")).await);
    }

    let mut open = Vec::new();
    for (route, operations) in app.get("/openapi.json").await["paths"].as_object().unwrap() {
        let path = path_for(route, &things);
        for (method, operation) in operations.as_object().unwrap() {
            let method = method.to_uppercase();
            let call = async |client: &Client, query| {
                client.call(&method, &format!("{path}{query}"), body_for(&method, route)).await
            };
            if operation["security"][0].get("pass").is_some() {
                assert_eq!(call(&app, "").await.status, 401, "a key opens {route}");
                continue;
            }
            let Some(role) = operation["security"][0]["key"][0].as_str() else {
                open.push(route.clone());
                continue;
            };
            let place = format!("{method} {route}");
            for key in ["", "wrong"] {
                assert_eq!(
                    call(&Client { key: key.to_owned(), ..app.clone() }, "").await.status,
                    401,
                    "{place}"
                );
            }
            let needed = ROLES.iter().position(|known| *known == role).unwrap();
            for (index, client) in by_role.iter().enumerate() {
                let answer = call(client, "").await;
                let is_too_weak = answer.status == 403 && answer.text.contains("role");
                assert_eq!(is_too_weak, index < needed, "{place} as {}", ROLES[index]);
            }

            assert!(
                call(&app, "?dryRun=true").await.text.contains("no query parameter"),
                "{place}"
            );
            assert_eq!(call(&intruder, "?tenant=victim").await.status, 403, "{place}");
            let answer = call(&intruder, "").await;
            // Putting a recipient makes the intruder's own, under the id in the path.
            let text = answer
                .text
                .replace("\"id\":\"victim-r\",\"tenant\":\"intruder\"", "")
                .replace("recipient `victim-r`", "");
            assert!(answer.status < 500 && !text.contains("victim"), "{place}: {text}");
            assert!(answer.json.get("matched").is_none_or(|matched| matched == 0), "{place}");
        }
    }
    // A signature stands in for the key on the first; `sources` tests that.
    assert_eq!(open, ["/events/webhook/{source}", "/health"]);
    app.advance("1s").await;
    assert_eq!(everything(&app).await, before);
    // Its own test send.
    let stats = intruder.get("/notifications/stats").await;
    assert_eq!(
        ["messages", "processedEvents", "failedMessages"].map(|name| &stats[name]),
        [1, 1, 0]
    );
}

#[tokio::test]
async fn whatever_an_operator_changes_is_in_the_audit_trail_under_their_key() {
    let document = json!(tocsin_api::openapi());
    for (route, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let role = &operation["security"][0]["key"][0];
            // Applications ask for one of those on every page view.
            if method == "get"
                || (role != "operate" && role != "admin")
                || route.ends_with("inbox-token")
            {
                continue;
            }
            let app = App::start().await;
            let mut things = victims_things(&app).await;
            app.enqueue(with(email("sent", "a@example.com"), &[("/tenant", json!("victim"))]))
                .await;
            if route.ends_with("/read") {
                things[1].1 = column(&app.messages("sent").await, "id").remove(0);
            }
            let operator = app.with_new_key("admin", Some("victim")).await;
            let trail = format!("/notifications/audit?by={}", KeySecret::from(&*operator.key).id());
            let before = app.list("/notifications/audit?operators=true").await;

            let method = method.to_uppercase();
            let answer =
                operator.call(&method, &path_for(route, &things), body_for(&method, route)).await;
            assert!(answer.status < 300, "{method} {route}: {}", answer.text);
            let entries = app.list(&trail).await;
            assert_eq!(column(&entries, "tenant"), ["victim"], "{method} {route}");
            assert!(!entries[0].to_string().contains("example.com"), "{}", entries[0]);
            let after = app.list("/notifications/audit?operators=true").await;
            assert!(before.iter().all(|entry| after.contains(entry)), "{method} {route}");
        }
    }
}

#[tokio::test]
async fn filters_and_ids_do_not_reach_into_another_tenant() {
    let app = App::start().await;
    let things = victims_things(&app).await;
    let intruder = app.with_new_key("admin", Some("intruder")).await;
    for path in [
        "/notifications?eventId=victim-e".to_owned(),
        "/notifications?recipient=victim@reject.fail.test".to_owned(),
        "/notifications/audit?eventId=victim-d".to_owned(),
        "/notifications/audit?correlationId=victim-e".to_owned(),
        format!("/notifications/audit?messageId={}", things[1].1),
    ] {
        assert!(!app.list(&path).await.is_empty(), "{path}");
        assert!(intruder.list(&path).await.is_empty(), "{path}");
    }
    for id in
        ["victim-e", "victim-d", "victim-r", "victim@reject.fail.test", &things[1].1, &things[2].1]
    {
        let (own, other) = (
            app.get(&format!("/why?id={id}&tenant=victim")).await,
            intruder.get(&format!("/why?id={id}")).await,
        );
        assert_eq!([&own["found"], &other["found"]], [true, false], "{id}");
        assert_eq!([&other["events"], &other["deadLetters"]], [&json!([]); 2], "{id}");
    }
    let replayed = intruder.post("/dead-letters/discard", json!({"ids": [things[2].1]})).await;
    assert_eq!(replayed.expect(200)["matched"], 0);
    intruder.post("/notifications/failed/retry", json!({"tenant": "victim"})).await.expect(403);
    intruder.call("GET", "/dev/sent", "").await.expect(403);
}

#[tokio::test]
async fn a_tenants_key_publishes_and_makes_keys_only_as_that_tenant() {
    let app = App::start().await;
    let acme = app.with_new_key("admin", Some("acme")).await;
    assert_eq!(
        acme.post("/events", email("e", "a@example.com")).await.expect(202)["tenant"],
        "acme"
    );
    assert_eq!(acme.post("/keys", json!({"role": "admin"})).await.expect(201)["tenant"], "acme");
}

#[tokio::test]
async fn a_key_stops_working_when_it_is_revoked_or_expires() {
    let app = App::start().await;
    let (revoked, expiring) =
        (app.with_new_key("read", Some("a")).await, app.with_new_key("read", Some("b")).await);
    let path = async |tenant| {
        format!("/keys/{}", column(&app.list(&format!("/keys?tenant={tenant}")).await, "id")[0])
    };
    let status = async |client: &Client| client.call("GET", "/notifications", "").await.status;
    assert_eq!(status(&revoked).await, 200);

    app.call("DELETE", &path("a").await, "").await.expect(200);
    let soon = (app.stack.now() + HOUR).to_string();
    app.call("PATCH", &path("b").await, json!({"expiresAt": soon})).await.expect(200);
    assert_eq!((status(&revoked).await, status(&expiring).await), (401, 200));
    app.advance("1h").await;
    assert_eq!(status(&expiring).await, 401);
    assert!(!app.call("GET", "/keys", "").await.text.contains(&expiring.key));
}

#[test]
fn the_openapi_document_in_the_docs_is_current() {
    let current = serde_json::to_string_pretty(&tocsin_api::openapi()).unwrap() + "\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, &current).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == current,
        "run this test with UPDATE_OPENAPI=1"
    );
}
