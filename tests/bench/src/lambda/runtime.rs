//! The Lambda Runtime API, for one function instance.

use std::{sync::Arc, time::Instant};

use hyper::body::Bytes;
use jiff::Timestamp;
use tokio::sync::{Mutex, mpsc};

use super::TIMEOUT;
use crate::{
    aws::{ACCOUNT, REGION},
    http::{Handler, Request, Response, respond},
    workload::uuid,
};

/// What the function did.
pub enum Call {
    AskedForWork(Instant),
    Answered(Bytes),
    Failed(Bytes),
}

#[derive(Clone)]
pub struct RuntimeApi {
    payloads: Arc<Mutex<mpsc::UnboundedReceiver<String>>>,
    calls: mpsc::UnboundedSender<Call>,
}

impl RuntimeApi {
    /// With the ends that payloads go into and that calls come out of.
    pub fn new() -> (Self, mpsc::UnboundedSender<String>, mpsc::UnboundedReceiver<Call>) {
        let (payloads_in, payloads) = mpsc::unbounded_channel();
        let (calls, calls_out) = mpsc::unbounded_channel();
        (RuntimeApi { payloads: Arc::new(Mutex::new(payloads)), calls }, payloads_in, calls_out)
    }
}

impl Handler for RuntimeApi {
    async fn handle(&self, request: Request) -> Response {
        let call = match request.head.uri.path().rsplit('/').next() {
            Some("next") => Call::AskedForWork(request.arrived),
            Some("response") => Call::Answered(request.body),
            _ => Call::Failed(request.body),
        };
        let wants_work = matches!(call, Call::AskedForWork(_));
        if self.calls.send(call).is_err() || !wants_work {
            return respond(202, &[], r#"{"status":"OK"}"#);
        }
        match self.payloads.lock().await.recv().await {
            Some(payload) => invocation(payload),
            None => respond(500, &[], ""),
        }
    }
}

fn invocation(payload: String) -> Response {
    let deadline = (Timestamp::now() + TIMEOUT).as_millisecond().to_string();
    let function = format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:bench");
    let headers = [
        ("content-type", "application/json"),
        ("lambda-runtime-aws-request-id", &uuid()),
        ("lambda-runtime-deadline-ms", &deadline),
        ("lambda-runtime-invoked-function-arn", &function),
        ("lambda-runtime-trace-id", "Root=1-6b36ec80-0123456789abcdef01234567;Sampled=0"),
    ];
    respond(200, &headers, payload)
}
