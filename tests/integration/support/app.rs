use std::{fmt::Display, ops::Deref, sync::Arc};

use serde_json::{Value, json};
use tempfile::TempDir;
use tocsin::local::{Options, Stack};
use tocsin_catalog::Catalog;

use super::{Client, catalog_with};

/// The local stack, called with its admin key.
pub struct App {
    pub stack: Arc<Stack>,
    client: Client,
    _data: TempDir,
}

impl App {
    pub async fn start() -> App {
        App::with(&[]).await
    }

    pub async fn with(files: &[(String, String)]) -> App {
        App::at(None, catalog_with(files)).await
    }

    /// With one more type, `Note`, whose one rule has `options` added.
    pub async fn with_rule(channels: &str, options: &str) -> App {
        App::with(&[super::event_file("Note", "", &(super::rule("rule", channels) + options))])
            .await
    }

    /// The same, with the clock set.
    pub async fn with_rule_at(now: &str, channels: &str, options: &str) -> App {
        let note = super::event_file("Note", "", &(super::rule("rule", channels) + options));
        App::at(Some(now), catalog_with(&[note])).await
    }

    pub async fn at(now: Option<&str>, catalog: Catalog) -> App {
        App::open(tempfile::tempdir().unwrap(), now, catalog).await
    }

    /// On a data folder, which may be one that an earlier stack left.
    pub async fn open(data: TempDir, now: Option<&str>, catalog: Catalog) -> App {
        let now = now.map(|now| now.parse().unwrap());
        let options = Options {
            data: data.path().to_owned(),
            now,
            key: None,
            url: "https://tocsin.example".to_owned(),
            echo: false,
            is_sealed: false,
        };
        let stack = Stack::start(catalog, options).await.unwrap();
        let key = stack.key.expose().to_owned();
        App {
            client: Client { router: stack.router(), key, headers: Vec::new() },
            stack,
            _data: data,
        }
    }

    pub async fn deploy(&self, files: &[(String, String)]) {
        self.stack.use_catalog(catalog_with(files)).await.unwrap();
    }

    /// Publishes over HTTP, and waits for the first attempts.
    pub async fn publish(&self, event: impl Display) {
        self.post("/events", event).await.expect(202);
        self.stack.settle().await;
    }

    /// Publishes through the queue, and waits for the first attempts.
    pub async fn enqueue(&self, body: impl Display) {
        self.post("/dev/queue", body).await.expect(202);
        self.stack.settle().await;
    }

    pub async fn advance(&self, by: &str) {
        self.post("/dev/clock", json!({"advance": by})).await.expect(200);
    }

    pub async fn sent(&self) -> Vec<Value> {
        self.list("/dev/sent").await
    }

    /// Each captured message as the minute when it was sent, and one of its fields.
    pub async fn sent_at(&self, field: &str) -> Vec<String> {
        let sent = self.sent().await;
        let pairs = super::column(&sent, "sentAt").into_iter().zip(super::column(&sent, field));
        pairs.map(|(at, text)| format!("{} {}", &at[..16], text.trim())).collect()
    }

    /// As a browser calls: with a token, or with nothing.
    pub fn browser(&self, token: &str) -> Client {
        Client { key: token.to_owned(), ..self.client.clone() }
    }

    pub async fn inbox_of(&self, id: &str) -> Client {
        let made = self.post(&format!("/recipients/{id}/inbox-token"), "").await.expect(200);
        self.browser(made["token"].as_str().unwrap())
    }

    pub async fn put_recipient(&self, id: &str, recipient: Value) {
        self.call("PUT", &format!("/recipients/{id}"), recipient).await.expect(200);
    }
}

impl Deref for App {
    type Target = Client;
    fn deref(&self) -> &Client {
        &self.client
    }
}
