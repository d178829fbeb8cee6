//! Log lines that several parts write. None holds an address or a payload.

use tocsin_domain::text::with_causes;
use tocsin_store::Result;

/// For a step whose failure something else makes up for.
pub(crate) fn tolerate(step: &'static str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(step, error = with_causes(&error), "step failed");
    }
}
