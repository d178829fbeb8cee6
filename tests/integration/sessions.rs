//! The console's sign-in, as far as the server goes. `tests/system` drives the pages.

use crate::support::{App, Client, column};

/// A browser with the session's cookie, and the session's CSRF token.
async fn sign_in(app: &App, key: &Client) -> (Client, String) {
    let answer = key.post("/console/session", "").await;
    let cookie = answer.headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(
        cookie.ends_with("HttpOnly; SameSite=Strict; Secure") && !cookie.contains(&key.key),
        "{cookie}"
    );
    let browser = app
        .browser("")
        .with_header("cookie", &format!("a=b; {}", cookie.split(';').next().unwrap()));
    (browser, answer.expect(200)["csrf"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn a_session_needs_its_csrf_token_and_has_only_its_keys_role_and_tenant() {
    let app = App::start().await;
    let (browser, csrf) = sign_in(&app, &app.with_new_key("read", Some("acme")).await).await;
    let (_, others) = sign_in(&app, &app).await;
    assert_eq!(browser.get("/console/session").await["csrf"], csrf);
    for forged in [browser.clone(), browser.with_header("x-csrf-token", &others)] {
        forged.call("GET", "/notifications", "").await.expect(403);
    }
    let console = browser.with_header("x-csrf-token", &csrf);
    console.get("/notifications").await;
    console.call("GET", "/notifications?tenant=other", "").await.expect(403);
    console.post("/pauses", "{}").await.expect(403);
    console.post("/console/session", "").await.expect(401);
    // Even a copy of the cookie is of no use after signing out.
    console.call("DELETE", "/console/session", "").await.expect(204);
    console.call("GET", "/notifications", "").await.expect(401);
    app.with_new_key("publish", None).await.post("/console/session", "").await.expect(403);
}

#[tokio::test]
async fn a_session_ends_with_its_key_or_after_twelve_hours_and_no_other_token_is_one() {
    let app = App::start().await;
    let (revoked, _) = sign_in(&app, &app.with_new_key("read", Some("acme")).await).await;
    let (ageing, _) = sign_in(&app, &app).await;
    let id = column(&app.list("/keys?tenant=acme").await, "id").remove(0);
    app.call("DELETE", &format!("/keys/{id}"), "").await.expect(200);
    let pass = app
        .browser("")
        .with_header("cookie", &format!("tocsin_session={}", app.inbox_of("a").await.key));
    let status = async |browser: &Client| browser.call("GET", "/console/session", "").await.status;
    assert_eq!(
        [status(&revoked).await, status(&pass).await, status(&ageing).await],
        [401, 401, 200]
    );
    app.advance("12h").await;
    assert_eq!(status(&ageing).await, 401);
}

#[tokio::test]
async fn every_file_of_the_console_is_served_under_a_strict_policy() {
    let app = App::start().await;
    let root = "../shared/api/console/public";
    let mut folders = vec![std::path::PathBuf::from(root)];
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap();
            if path.is_dir() {
                folders.push(path.clone());
            } else if [".html", ".js", ".css", ".svg"].iter().any(|end| name.ends_with(end)) {
                let route = format!("/console/{}", name.trim_end_matches("index.html"));
                let served = app.browser("").call("GET", &route, "").await;
                assert_eq!(served.text, std::fs::read_to_string(&path).unwrap(), "{name}");
                let policy = served.headers["content-security-policy"].to_str().unwrap();
                assert!(policy.contains("default-src 'none'; script-src 'self';"), "{name}");
            }
        }
    }
}
