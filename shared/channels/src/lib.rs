//! The providers that carry each channel, and the guarded HTTP client.
//!
//! Each implements [`tocsin_domain::provider::Provider`].

mod aws;
mod http;
mod mail;
mod ses;
mod slack;
mod smtp;
mod sns;
mod webhook;

pub use http::{crypto, http_client};
pub use ses::Ses;
pub use slack::Slack;
pub use smtp::Smtp;
pub use sns::{SnsPush, SnsSms};
pub use webhook::Webhook;
