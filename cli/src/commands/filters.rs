//! The options that select records, for a query or for a request's body.

use serde_json::{Value, json};
use tocsin_core::clock::Time;

use crate::remote::query;

type Pairs = Vec<(&'static str, String)>;

#[derive(clap::Args)]
pub struct Filters {
    #[arg(long)]
    tenant: Option<String>,
    #[arg(long)]
    r#type: Option<String>,
    /// A reason's code, as `tocsin status` shows it
    #[arg(long)]
    reason: Option<String>,
    /// A time, a UTC date, or how long ago (2h)
    #[arg(long, value_parser = super::past)]
    since: Option<Time>,
    #[arg(long, value_parser = super::past)]
    until: Option<Time>,
}

impl Filters {
    pub fn query(&self) -> Pairs {
        query([
            ("tenant", self.tenant.clone()),
            ("type", self.r#type.clone()),
            ("reason", self.reason.as_deref().map(str::to_lowercase)),
            ("since", self.since.map(|time| time.to_string())),
            ("until", self.until.map(|time| time.to_string())),
        ])
    }
}

#[derive(clap::Args)]
pub struct MessageFilters {
    #[arg(long, value_name = "ID")]
    event: Option<String>,
    #[arg(long)]
    recipient: Option<String>,
    #[arg(long)]
    channel: Option<String>,
    #[command(flatten)]
    rest: Filters,
}

impl MessageFilters {
    pub fn query(&self) -> Pairs {
        let own = query([
            ("eventId", self.event.clone()),
            ("recipient", self.recipient.clone()),
            ("channel", self.channel.as_deref().map(str::to_lowercase)),
        ]);
        [own, self.rest.query()].concat()
    }
}

pub fn as_body(pairs: Pairs) -> Value {
    pairs.into_iter().map(|(name, value)| (name, json!(value))).collect()
}
