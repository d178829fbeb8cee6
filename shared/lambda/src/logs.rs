//! The format of log lines.

use tracing_subscriber::fmt::MakeWriter;

/// What the name of each of Tocsin's library crates starts with.
const OUR_CRATES: &str = "tocsin_";

/// Only Tocsin's own lines: the SDK's and the runtime's can quote requests.
pub fn log_as_json(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    use tracing_subscriber::{filter::Targets, fmt, prelude::*};
    let lines = fmt::layer().json().flatten_event(true).without_time().with_target(false);
    let lines = lines.with_current_span(false).with_span_list(false).with_writer(writer);
    let ours = Targets::new().with_target(OUR_CRATES, tracing::Level::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
}
