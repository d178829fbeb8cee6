//! HTTP calls to addresses that users give, kept away from private networks.

mod guard;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use guard::{Guard, Refused};
use ipnet::IpNet;
use reqwest::{Client, ClientBuilder, Response, StatusCode, header};
use rustls::crypto::{CryptoProvider, ring, ring::kx_group};
use tocsin_domain::{
    address::Address,
    provider::{Delivery, Reply},
    text::with_causes,
    time::Time,
};

/// How much of a response is read, in bytes.
const MAX_RESPONSE: usize = 1024;

pub(crate) struct GuardedClient {
    guard: Guard,
    client: OnceLock<Client>,
}

/// The one TLS stack. It offers X25519 first, which takes a tenth of the time that P-384 does.
pub fn crypto() -> CryptoProvider {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but starts without delay")]
    let provider = ring::default_provider();
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    CryptoProvider { kx_groups, ..provider }
}

pub fn http_client() -> ClientBuilder {
    // Fails only if one is already installed.
    let _ = crypto().install_default();
    Client::builder().user_agent(concat!("Tocsin/", env!("CARGO_PKG_VERSION")))
}

impl GuardedClient {
    pub fn new(allow_networks: &[IpNet]) -> Self {
        GuardedClient { guard: Guard::new(allow_networks), client: OnceLock::new() }
    }

    pub fn prepare(&self) {
        self.client();
    }

    fn client(&self) -> &Client {
        self.client.get_or_init(|| {
            (http_client().dns_resolver(Arc::new(self.guard.clone())))
                // A proxy or a redirect would take the request past the guard.
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .connect_timeout(Duration::from_secs(5))
                // Shorter than servers keep idle connections: a request on one that has just been
                // closed would count as an unknown attempt.
                .pool_idle_timeout(Duration::from_secs(2))
                .build()
                .expect("the system has root certificates")
        })
    }

    /// Signed, if the delivery has secrets. Also returns the status, if there was an answer.
    pub async fn post(&self, delivery: &Delivery, body: String) -> (Option<u16>, Reply) {
        let Address::Url(url) = &delivery.to else {
            return (None, Reply::Rejected("the address is not a URL".to_owned()));
        };
        if let Err(refused) = self.guard.check_literal(url) {
            return (None, Reply::Rejected(refused.to_string()));
        }
        let mut request =
            self.client().post(url.clone()).header(header::CONTENT_TYPE, "application/json");
        if !delivery.secrets.is_empty() {
            let (id, timestamp) = (delivery.id.to_string(), delivery.at.seconds());
            let signatures: Vec<_> =
                delivery.secrets.iter().map(|secret| secret.sign(&id, timestamp, &body)).collect();
            request = (request.header("webhook-id", id).header("webhook-timestamp", timestamp))
                .header("webhook-signature", signatures.join(" "));
        }
        if let Some(traceparent) = &delivery.traceparent {
            request = request.header("traceparent", traceparent);
        }
        match request.body(body).send().await {
            Ok(response) => (Some(response.status().as_u16()), answer(response, delivery.at).await),
            Err(error) => (None, no_answer(error.without_url())),
        }
    }
}

async fn answer(mut response: Response, now: Time) -> Reply {
    let status = response.status();
    if status.is_success() {
        return Reply::Accepted(None);
    }
    let retry_after = response.headers().get(header::RETRY_AFTER);
    let retry_after = retry_after.and_then(|value| read_retry_after(value.to_str().ok()?, now));
    // The status already settles the attempt; a slow body must not turn it into a doubt.
    let start = tokio::time::timeout(Duration::from_secs(1), response.chunk()).await;
    let start = start.ok().and_then(Result::ok).flatten().unwrap_or_default();
    let said = String::from_utf8_lossy(&start[..start.len().min(MAX_RESPONSE)]);
    let error = format!("HTTP {status} {said}").trim().to_owned();
    if status == StatusCode::GONE {
        Reply::Gone(error)
    } else {
        Reply::Failed { error, retry_after }
    }
}

fn read_retry_after(value: &str, now: Time) -> Option<Duration> {
    let date = || Some(Time::from(jiff::fmt::rfc2822::parse(value).ok()?.timestamp()).since(now));
    value.trim().parse().ok().map(Duration::from_secs).or_else(date)
}

fn no_answer(error: reqwest::Error) -> Reply {
    let mut causes = std::iter::successors(std::error::Error::source(&error), |e| e.source());
    match causes.find_map(|cause| cause.downcast_ref::<Refused>()) {
        Some(refused) => Reply::Rejected(refused.to_string()),
        None if error.is_connect() || error.is_builder() => Reply::failed(with_causes(&error)),
        None => Reply::Unknown(with_causes(&error)),
    }
}
