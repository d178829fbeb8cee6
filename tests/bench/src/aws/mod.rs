//! As much of DynamoDB, SNS and SQS as the programs use, on one loopback port.

mod delay;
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
use delay::Delay;
use messaging::Messaging;
pub use meter::{Meter, Units};
use serde_json::Value;
use stream::Stream;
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
    endpoint: Arc<Endpoint<T>>,
    pub url: String,
    _server: Server,
}

impl<T: Table> Aws<T> {
    pub fn start(table: T, template: &Template, tls: Option<&tls::Authority>) -> Result<Self> {
        let stream = Stream::new(template.stream_filter.clone());
        let services = Services { table, table_calls: 0, stream, messaging: Messaging::default() };
        let endpoint = Arc::new(Endpoint {
            services: Mutex::new(services),
            table_delay: Delay::new(T::LATENCY.0),
            other_delay: Delay::new(T::LATENCY.1),
        });
        let server = Server::start(endpoint.clone(), tls.map(|tls| tls.acceptor.clone()))?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        Ok(Aws { endpoint, url: format!("{scheme}://{}", server.address), _server: server })
    }

    pub fn services(&self) -> MutexGuard<'_, Services<T>> {
        self.endpoint.services()
    }
}

struct Endpoint<T> {
    services: Mutex<Services<T>>,
    table_delay: Delay,
    other_delay: Delay,
}

impl<T: Table> Handler for Arc<Endpoint<T>> {
    async fn handle(&self, request: Request) -> Response {
        let (delay, response) = self.answer(&request);
        delay.after(request.arrived).await;
        response
    }
}

impl<T: Table> Endpoint<T> {
    fn services(&self) -> MutexGuard<'_, Services<T>> {
        self.services.lock().expect("not poisoned")
    }

    fn answer(&self, request: &Request) -> (&Delay, Response) {
        const JSON: &str = "application/x-amz-json-1.0";
        let Services { table, table_calls, stream, messaging } = &mut *self.services();
        let target = request.head.headers.get("x-amz-target").and_then(|name| name.to_str().ok());
        let json = || serde_json::from_slice(&request.body).unwrap_or_default();
        let (delay, kind, (status, body)) = match target.and_then(|name| name.split_once('.')) {
            Some(("AmazonSQS", operation)) => {
                (&self.other_delay, JSON, messaging.sqs(operation, &json(), request.body.len()))
            }
            Some((_, operation)) => {
                *table_calls += 1;
                (&self.table_delay, JSON, table.answer(operation, json(), stream))
            }
            None => (&self.other_delay, "text/xml", messaging.sns(&request.body)),
        };
        let headers = [("content-type", kind), ("x-amzn-requestid", messaging::ANY_ID)];
        (delay, respond(status, &headers, body))
    }
}

fn not_served(operation: &str) -> (u16, String) {
    eprintln!("the benchmark does not serve {operation}");
    (400, r#"{"__type": "UnknownOperationException"}"#.to_owned())
}
