//! The inbox, as a browser uses it.

use serde_json::json;

use crate::support::{App, SETTINGS, column, event, file, with};

async fn filled() -> App {
    let settings = format!("{SETTINGS}[inbox]\nallow_origins = ['https://shop.example']");
    let app = App::with(&[file("tocsin.toml", &settings)]).await;
    for (id, name, tenant) in [
        ("1", "a", "default"),
        ("2", "a", "default"),
        ("3", "a", "default"),
        ("4", "b", "default"),
        ("5", "a", "other"),
    ] {
        app.publish(with(event(id, "Inbox", json!({"id": name})), &[("/tenant", json!(tenant))]))
            .await;
        app.advance("1s").await;
    }
    app
}

#[tokio::test]
async fn messages_are_listed_counted_read_and_archived() {
    let app = filled().await;
    let inbox = app.inbox_of("a").await;
    let subjects =
        async |query| column(&inbox.list(&format!("/inbox?take=2&{query}")).await, "subject");
    assert_eq!(subjects("").await, ["About 3", "About 2", "About 1"]);
    let ids = column(&inbox.list("/inbox").await, "id");
    inbox.post(&format!("/inbox/{}/read", ids[0]), "").await.expect(200);
    inbox.post(&format!("/inbox/{}/archive", ids[1]), "").await.expect(200);
    assert_eq!(subjects("").await, ["About 3", "About 1"]);
    assert_eq!(subjects("unread=true").await, ["About 1"]);
    assert_eq!(subjects("archived=true").await, ["About 2"]);
    assert_eq!(inbox.get("/inbox/count").await["unread"], 1);
    inbox.post("/inbox/read-all", "").await.expect(200);
    assert_eq!(inbox.get("/inbox/count").await["unread"], 0);
    assert_eq!(app.inbox_of("b").await.get("/inbox/count").await["unread"], 1);
}

#[tokio::test]
async fn a_token_opens_one_inbox_for_an_hour_and_nothing_else() {
    let app = filled().await;
    let inbox = app.inbox_of("a").await;
    for others in ["4", "5"] {
        let id = &column(&app.messages(others).await, "id")[0];
        inbox.post(&format!("/inbox/{id}/read"), "").await.expect(404);
    }
    inbox.call("GET", "/notifications", "").await.expect(401);
    app.browser(&format!("x{}", inbox.key)).call("GET", "/inbox", "").await.expect(401);
    app.advance("61m").await;
    inbox.call("GET", "/inbox", "").await.expect(401);
}

#[tokio::test]
async fn only_a_listed_origin_is_allowed_and_only_for_the_inbox() {
    let app = filled().await;
    for (origin, path, expected) in [
        ("https://shop.example", "/inbox/count", true),
        ("https://shop.example.net", "/inbox/count", false),
        ("https://shop.example", "/notifications", false),
    ] {
        let answer = app.browser("").with_header("origin", origin).call("OPTIONS", path, "").await;
        assert_eq!(
            answer.headers.contains_key("access-control-allow-origin"),
            expected,
            "{origin} {path}"
        );
    }
}

#[tokio::test]
async fn the_inbox_outlasts_the_ledger() {
    let app = filled().await;
    app.advance("170d").await;
    assert_eq!(app.inbox_of("a").await.list("/inbox").await.len(), 3);
    app.advance("11d").await;
    assert!(app.inbox_of("a").await.list("/inbox").await.is_empty());
}
