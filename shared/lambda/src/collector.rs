//! Sends spans to an OpenTelemetry collector, by OTLP over HTTP.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tocsin_channels::http_client;
use tocsin_core::{Resources, relay::SpanExporter, resources::SecretCache};
use tocsin_domain::{
    secrets::{SecretError, SecretName},
    text::with_causes,
    trace,
};

/// The stream waits for the collector, so a dead one must cost little.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// `None` unless the catalog has `[traces]`.
pub fn span_exporter(resources: &Resources) -> Option<Arc<dyn SpanExporter>> {
    let settings = resources.catalog.settings.traces.as_ref()?;
    Some(Arc::new(Collector {
        url: settings.url(),
        headers: settings.headers.clone(),
        secrets: resources.secrets.clone(),
        client: OnceLock::new(),
    }))
}

struct Collector {
    url: String,
    headers: Option<SecretName>,
    secrets: Arc<SecretCache>,
    client: OnceLock<reqwest::Client>,
}

#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error(transparent)]
    Request(reqwest::Error),
}

#[async_trait]
impl SpanExporter for Collector {
    /// Returns once the collector has answered, so nothing is left behind when Lambda freezes the
    /// function. Spans that it does not take are dropped: no outcome waits on telemetry.
    async fn export(&self, spans: &[Value]) {
        if let Err(error) = self.post(spans).await {
            tracing::warn!(error = with_causes(&error), count = spans.len(), "spans not exported");
        }
    }
}

impl Collector {
    async fn post(&self, spans: &[Value]) -> Result<(), ExportError> {
        let build = || {
            let client = http_client().no_proxy().redirect(reqwest::redirect::Policy::none());
            client.timeout(TIME_LIMIT).build().expect("the system has root certificates")
        };
        let mut request = (self.client.get_or_init(build).post(&self.url))
            .header("content-type", "application/json")
            .body(trace::export_request(spans).to_string());
        if let Some(name) = &self.headers {
            let headers = self.secrets.get(name).await?;
            for (name, value) in headers.split([',', '\n']).filter_map(|pair| pair.split_once('='))
            {
                let value = percent_decode_str(value.trim()).decode_utf8_lossy();
                request = request.header(name.trim(), &*value);
            }
        }
        let answer = request.send().await.and_then(reqwest::Response::error_for_status);
        answer.map(drop).map_err(|error| ExportError::Request(error.without_url()))
    }
}
