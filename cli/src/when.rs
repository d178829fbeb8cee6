//! Times as people write them. Lengths count from the stack's clock, which `tocsin dev` can move.

use std::str::FromStr;

use anyhow::Result;
use tocsin_domain::time::{Period, Time};

use crate::remote::Remote;

#[derive(Clone, Copy)]
pub enum When {
    At(Time),
    Away(Period),
}

#[derive(Debug, thiserror::Error)]
#[error("expected a time (2027-01-31T09:00:00Z), a date, or a length (2h)")]
pub struct InvalidWhen;

impl FromStr for When {
    type Err = InvalidWhen;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).map(When::At))
            .or_else(|_| text.parse().map(When::Away))
            .map_err(|_| InvalidWhen)
    }
}

impl When {
    pub fn before(self, now: Time) -> Time {
        match self {
            When::At(time) => time,
            When::Away(period) => now - period.0,
        }
    }

    pub fn after(self, now: Time) -> Time {
        match self {
            When::At(time) => time,
            When::Away(period) => now + period.0,
        }
    }
}

#[derive(clap::Args)]
pub struct Span {
    /// From this time, UTC date, or this long ago (2h)
    #[arg(long)]
    since: Option<When>,
    /// Up to this time, UTC date, or this long ago
    #[arg(long)]
    until: Option<When>,
}

impl Span {
    pub async fn query(&self, remote: &Remote) -> Result<Vec<(&'static str, String)>> {
        let mut pairs = Vec::new();
        for (name, when) in [("since", self.since), ("until", self.until)] {
            if let Some(when) = when {
                pairs.push((name, when.before(remote.now().await?).to_string()));
            }
        }
        Ok(pairs)
    }
}
