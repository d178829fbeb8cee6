use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
    response::AppendHeaders,
};
use tokio::{net::TcpListener, task::JoinHandle};

/// An HTTP server on loopback that keeps what it is sent. It answers 200 unless told otherwise.
pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<State>>,
    server: JoinHandle<()>,
}

#[derive(Clone)]
pub struct Call {
    pub headers: HeaderMap,
    pub body: String,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

type Reply = (u16, Vec<(&'static str, String)>, String);

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    replies: VecDeque<Reply>,
}

impl Receiver {
    pub async fn start() -> Receiver {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let receive = async move |headers, body: axum::body::Bytes| {
            let mut state = shared.lock().unwrap();
            state.calls.push(Call { headers, body: String::from_utf8(body.into()).unwrap() });
            let (status, headers, body) =
                state.replies.pop_front().unwrap_or((200, vec![], "{}".into()));
            (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers), body)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let serve = axum::serve(listener, Router::new().fallback(receive));
        Receiver { url, state, server: tokio::spawn(async { serve.await.unwrap() }) }
    }

    pub fn will_answer(&self, statuses: &[u16]) {
        statuses.iter().for_each(|status| self.will_reply(*status, &[], ""));
    }

    pub fn will_reply(&self, status: u16, headers: &[(&'static str, &str)], body: &str) {
        let headers = headers.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        self.state.lock().unwrap().replies.push_back((status, headers, body.to_owned()));
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().calls.clone()
    }

    pub fn count(&self) -> usize {
        self.state.lock().unwrap().calls.len()
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.server.abort();
    }
}
