//! The options that select records, for a query or for a request's body.

use anyhow::Result;
use serde_json::{Value, json};
use tocsin_domain::channel::Channel;

use crate::{
    remote::{Remote, query},
    when::Span,
};

type Pairs = Vec<(&'static str, String)>;

#[derive(clap::Args)]
pub struct Filters {
    /// Only in this tenant
    #[arg(long)]
    tenant: Option<String>,
    /// Only this event type
    #[arg(long)]
    r#type: Option<String>,
    /// A reason's code, as `tocsin status` shows it
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    span: Span,
}

impl Filters {
    pub async fn query(&self, remote: &Remote) -> Result<Pairs> {
        let own = query([
            ("tenant", self.tenant.clone()),
            ("type", self.r#type.clone()),
            ("reason", self.reason.as_deref().map(str::to_lowercase)),
        ]);
        Ok([own, self.span.query(remote).await?].concat())
    }
}

#[derive(clap::Args)]
pub struct MessageFilters {
    /// Only the messages of this event
    #[arg(long, value_name = "ID")]
    event: Option<String>,
    /// A recipient's id, or the address of one who has none
    #[arg(long)]
    recipient: Option<String>,
    #[arg(long, help = channel_names())]
    channel: Option<String>,
    #[command(flatten)]
    rest: Filters,
}

impl MessageFilters {
    pub async fn query(&self, remote: &Remote) -> Result<Pairs> {
        let own = query([
            ("eventId", self.event.clone()),
            ("recipient", self.recipient.clone()),
            ("channel", self.channel.as_deref().map(str::to_lowercase)),
        ]);
        Ok([own, self.rest.query(remote).await?].concat())
    }
}

pub fn as_body(pairs: Pairs) -> Value {
    pairs.into_iter().map(|(name, value)| (name, json!(value))).collect()
}

/// The help for `--channel`.
pub fn channel_names() -> String {
    let names: Vec<_> = Channel::all().map(|channel| channel.to_string()).collect();
    format!("One of {}", names.join(", "))
}
