//! As much of DynamoDB, SNS and SQS as the programs use, on one loopback port.

mod messaging;
mod meter;
mod stream;
mod stub;
pub mod tls;

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::Result;
pub use messaging::Messaging;
pub use meter::{Meter, Units};
use serde_json::Value;
pub use stream::Stream;
pub use stub::Stub;

use crate::{
    http::{Handler, Request, Response, Server, respond},
    template::Template,
};

pub const TABLE: &str = "tocsin-bench";
pub const REGION: &str = "us-east-1";
pub const ACCOUNT: &str = "123456789012";

pub trait Table: Send + 'static {
    /// How long the table takes to answer, and how long the other services take beside it.
    const LATENCY: (Duration, Duration);

    /// Answers one DynamoDB request with a status and a body.
    fn answer(&mut self, operation: &str, request: Value, stream: &mut Stream) -> (u16, String);

    /// Stores an item without a trace in the stream or the counts.
    fn seed(&mut self, item: Value) -> Result<()>;
}

pub struct Services<T> {
    pub table: T,
    pub table_calls: usize,
    pub stream: Stream,
    pub messaging: Messaging,
}

pub struct Aws<T> {
    services: Shared<T>,
    pub url: String,
    _server: Server,
}

impl<T: Table> Aws<T> {
    pub fn start(table: T, template: &Template, tls: Option<&tls::Authority>) -> Result<Self> {
        let stream = Stream::new(template.stream_filter.clone());
        let services = Services { table, table_calls: 0, stream, messaging: Messaging::default() };
        let services = Shared(Arc::new(Mutex::new(services)));
        let server = Server::start(services.clone(), tls.map(|tls| tls.acceptor.clone()))?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        Ok(Aws { services, url: format!("{scheme}://{}", server.address), _server: server })
    }

    pub fn services(&self) -> MutexGuard<'_, Services<T>> {
        self.services.lock()
    }
}

struct Shared<T>(Arc<Mutex<Services<T>>>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Shared(self.0.clone())
    }
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, Services<T>> {
        self.0.lock().expect("not poisoned")
    }
}

impl<T: Table> Handler for Shared<T> {
    async fn handle(&self, request: Request) -> Response {
        let (latency, response) = self.lock().answer(&request);
        if !latency.is_zero() {
            tokio::time::sleep_until((request.arrived + latency).into()).await;
        }
        response
    }
}

impl<T: Table> Services<T> {
    fn answer(&mut self, request: &Request) -> (Duration, Response) {
        const JSON: &str = "application/x-amz-json-1.0";
        let (table, others) = T::LATENCY;
        let target = request.head.headers.get("x-amz-target").and_then(|name| name.to_str().ok());
        let json = || serde_json::from_slice(&request.body).unwrap_or_default();
        let (latency, kind, (status, body)) = match target.and_then(|name| name.split_once('.')) {
            Some(("AmazonSQS", operation)) => {
                (others, JSON, self.messaging.sqs(operation, &json(), request.body.len()))
            }
            Some((_, operation)) => {
                self.table_calls += 1;
                (table, JSON, self.table.answer(operation, json(), &mut self.stream))
            }
            None => (others, "text/xml", self.messaging.sns(&request.body)),
        };
        let headers = [("content-type", kind), ("x-amzn-requestid", messaging::ANY_ID)];
        (latency, respond(status, &headers, body))
    }
}

fn not_served(operation: &str) -> (u16, String) {
    eprintln!("the benchmark does not serve {operation}");
    (400, r#"{"__type": "UnknownOperationException"}"#.to_owned())
}
