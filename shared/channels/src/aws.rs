//! What an AWS service's error says about a send.

use aws_sdk_sns::error::{ProvideErrorMetadata, SdkError};
use tocsin_domain::{provider::Reply, text::with_causes};

/// `classify` is asked about the errors that are particular to the service: code, then full text.
pub(crate) fn reply_to<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: &SdkError<E>,
    classify: impl FnOnce(&str, String) -> Reply,
) -> Reply {
    let status = match error {
        SdkError::ServiceError(refusal) => refusal.raw().status().as_u16(),
        _ if never_left(error) => return Reply::failed(with_causes(error)),
        _ => return Reply::Unknown(with_causes(error)),
    };
    let code = error.code().unwrap_or("HTTP error");
    let text = format!("{code} ({status}): {}", error.message().unwrap_or_default());
    match status {
        // Neither service takes an idempotency token, and either can fail after accepting.
        500.. => Reply::Unknown(text),
        // It takes hours to come back, and someone should hear of it.
        _ if text.to_lowercase().contains("daily") => Reply::AccountBlocked(text),
        429 => Reply::Throttled(text),
        _ if code.starts_with("Throttl") => Reply::Throttled(text),
        401 | 403 => Reply::AccountBlocked(text),
        _ => classify(code, text),
    }
}

/// Whether the request provably did not reach the service.
fn never_left<E: std::error::Error + 'static>(error: &SdkError<E>) -> bool {
    let mut causes = std::iter::successors(std::error::Error::source(error), |e| e.source());
    matches!(error, SdkError::ConstructionFailure(_))
        || causes.any(|cause| {
            let connecting = cause.downcast_ref::<hyper_util::client::legacy::Error>();
            connecting.is_some_and(|error| error.is_connect())
        })
}
