//! The log line of an attempt.

use tocsin_catalog::settings::Settings;
use tocsin_domain::{record::Record, trace::Trace};

/// One line per attempt. Providers' errors can quote addresses, so only their class is logged.
pub(super) fn log_attempt(record: &Record, settings: &Settings) {
    let (event, message) = (&record.event, record.message());
    let attempts = message.attempts();
    let result = attempts.last().and_then(|attempt| attempt.result);
    let has_trace = event.traceparent.is_some() || settings.is_traced();
    tracing::info!(
        message_id = %message.spec.id,
        trace_id = has_trace.then(|| Trace::of(event).id),
        tenant = event.tenant,
        r#type = event.kind,
        channel = message.spec.channel.to_string(),
        provider = attempts.last().map(|attempt| attempt.provider),
        attempt = attempts.len(),
        result = result.map(|result| result.status.to_string()),
        ms = result.map(|result| result.millis),
        status = message.status().to_string(),
        reason = message.why().map(|why| why.reason.to_string()),
        "attempt",
    );
}
