//! Sends spans to an OpenTelemetry collector, by OTLP over HTTP.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Pipeline;
use crate::{catalog::Traces, channel::webhook::http_client, text::with_causes, trace};

/// The stream waits for the collector, so a dead one must cost little.
const TIME_LIMIT: Duration = Duration::from_secs(2);

impl Pipeline {
    /// Returns once the collector has answered, so nothing is left behind when Lambda freezes the
    /// function. Spans that it does not take are dropped: no outcome waits on telemetry.
    pub(super) async fn export(&self, spans: &[Value]) {
        let Some(traces) = self.catalog.settings.traces.as_ref().filter(|_| !spans.is_empty())
        else {
            return;
        };
        if let Err(error) = self.post_spans(traces, spans).await {
            tracing::warn!(error, count = spans.len(), "spans not exported");
        }
    }

    async fn post_spans(&self, traces: &Traces, spans: &[Value]) -> Result<(), String> {
        let build = || {
            let client = http_client().no_proxy().redirect(reqwest::redirect::Policy::none());
            client.timeout(TIME_LIMIT).build().expect("the system has root certificates")
        };
        let mut request = (self.collector.get_or_init(build).post(traces.url()))
            .header("content-type", "application/json")
            .body(trace::export_request(spans).to_string());
        if let Some(name) = &traces.headers {
            let headers = self.secret(name).await?;
            for (name, value) in headers.split([',', '\n']).filter_map(|pair| pair.split_once('='))
            {
                let value = percent_decode_str(value.trim()).decode_utf8_lossy();
                request = request.header(name.trim(), &*value);
            }
        }
        let answer = request.send().await.and_then(reqwest::Response::error_for_status);
        answer.map(drop).map_err(|error| with_causes(&error.without_url()))
    }
}
