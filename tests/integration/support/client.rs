use std::fmt::Display;

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{HeaderMap, Request},
};
use serde_json::{Value, json};
use tower::ServiceExt;

/// Calls a router with one key.
#[derive(Clone)]
pub struct Client {
    pub router: Router,
    pub key: String,
    pub headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    pub fn next(&self) -> Option<String> {
        let link = self.headers.get("link")?.to_str().unwrap();
        Some(link.strip_prefix('<')?.strip_suffix(">; rel=\"next\"")?.to_owned())
    }
}

impl Client {
    pub fn with_header(&self, name: &'static str, value: &str) -> Client {
        let mut client = self.clone();
        client.headers.push((name, value.to_owned()));
        client
    }

    pub async fn with_new_key(&self, role: &str, tenant: Option<&str>) -> Client {
        let made = self.post("/keys", json!({"role": role, "tenant": tenant})).await.expect(201);
        Client { key: made["key"].as_str().unwrap().to_owned(), ..self.clone() }
    }

    pub async fn call(&self, method: &str, path: &str, body: impl Display) -> Answer {
        let mut request = Request::builder().method(method).uri(path);
        if !self.key.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.key));
        }
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let request = request.body(Body::from(body.to_string())).unwrap();
        let (parts, body) = self.router.clone().oneshot(request).await.unwrap().into_parts();
        let text = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        let json = serde_json::from_str(&text).unwrap_or_default();
        Answer { status: parts.status.as_u16(), headers: parts.headers, text, json }
    }

    pub async fn post(&self, path: &str, body: impl Display) -> Answer {
        self.call("POST", path, body).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.call("GET", path, "").await.expect(200)
    }

    /// Every page of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut rows, mut next) = (Vec::new(), Some(path.to_owned()));
        while let Some(path) = next {
            let answer = self.call("GET", &path, "").await;
            next = answer.next();
            rows.extend(answer.expect(200).as_array().unwrap().clone());
        }
        rows
    }

    pub async fn messages(&self, event_id: &str) -> Vec<Value> {
        self.list(&format!("/notifications?eventId={event_id}&take=500")).await
    }

    pub async fn message(&self, event_id: &str) -> Value {
        let mut messages = self.messages(event_id).await;
        assert_eq!(messages.len(), 1, "messages of {event_id}");
        messages.remove(0)
    }

    /// Each of an event's messages as `CHANNEL STATUS REASON`, sorted.
    pub async fn fates(&self, event_id: &str) -> Vec<String> {
        let fate = |message: &Value| {
            let parts = ["channel", "status", "reasonCode"].map(|field| message[field].as_str());
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        super::sorted(self.messages(event_id).await.iter().map(fate).collect())
    }

    /// The status of each of a message's attempts.
    pub async fn attempts(&self, message: &Value) -> Vec<String> {
        super::column(&self.list(&Client::path_of(message, "attempts")).await, "status")
    }

    pub async fn retry(&self, message: &Value, query: &str) -> Answer {
        self.post(&Client::path_of(message, &format!("retry{query}")), "").await
    }

    pub fn path_of(message: &Value, rest: &str) -> String {
        format!("/notifications/{}/{rest}", message["id"].as_str().unwrap())
    }
}
