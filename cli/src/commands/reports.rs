//! Stats, the audit trail, and the export of any list.

use anyhow::Result;

use super::filters::MessageFilters;
use crate::{
    output::Output,
    remote::{Format, Remote, query},
};

const BREAKDOWN: &[&str] = &["notifications", "stats", "breakdown"];

#[derive(clap::Args)]
pub struct Stats {
    /// Any of tenant, date, type and channel, with commas between
    #[arg(long, value_delimiter = ',')]
    by: Vec<String>,
    #[arg(long)]
    tenant: Option<String>,
    #[arg(long)]
    r#type: Option<String>,
    #[arg(long)]
    channel: Option<String>,
    /// A UTC date, or how long ago (7d). Counts are by whole days
    #[arg(long, value_parser = super::past)]
    since: Option<tocsin_core::clock::Time>,
    #[arg(long, value_parser = super::past)]
    until: Option<tocsin_core::clock::Time>,
}

impl Stats {
    pub async fn run(self, output: Output) -> Result<()> {
        let by: Vec<_> = self.by.iter().map(|name| name.trim().to_lowercase()).collect();
        let asked = query([
            ("by", Some(by.join(","))),
            ("tenant", self.tenant),
            ("type", self.r#type),
            ("channel", self.channel),
            ("since", self.since.map(|time| time.to_string())),
            ("until", self.until.map(|time| time.to_string())),
        ]);
        let counts =
            ["events", "messages", "attempts", "sent", "failed", "skipped", "cancelled", "read"];
        let columns: Vec<_> = by.iter().map(String::as_str).chain(counts).collect();
        output.table(Remote::from_env()?.list(BREAKDOWN, &asked, usize::MAX).await?, &columns);
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Audit {
    /// Only what this key asked for, by its id
    #[arg(long, value_name = "KEY")]
    by: Option<String>,
    #[arg(long)]
    tenant: Option<String>,
    /// The most to show
    #[arg(long, default_value_t = 50)]
    limit: usize,
}

impl Audit {
    pub async fn run(self, output: Output) -> Result<()> {
        let asked = query([
            ("operators", Some("true".to_owned())),
            ("by", self.by),
            ("tenant", self.tenant),
        ]);
        let actions = Remote::from_env()?
            .list(&["notifications", "audit"], &asked, self.limit.max(1))
            .await?;
        output.table(actions, &["at", "by", "keyName", "tenant", "action", "detail"]);
        Ok(())
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum List {
    Messages,
    DeadLetters,
    Audit,
    /// Records whole, with payloads and history
    Archive,
    Stats,
    Recipients,
    Suppressions,
    EventTypes,
    Tenants,
    Jobs,
    Pauses,
    Keys,
}

/// Each list takes the filters that its route does, and refuses the others.
#[derive(clap::Args)]
pub struct Export {
    list: List,
    #[arg(long, value_enum, default_value = "csv")]
    format: Format,
    #[arg(long)]
    status: Option<String>,
    /// For stats, what to break them down by; for the audit trail, a key's id
    #[arg(long)]
    by: Option<String>,
    #[command(flatten)]
    filters: MessageFilters,
}

impl Export {
    pub async fn run(self, output: Output) -> Result<()> {
        let path: &[&str] = match self.list {
            List::Messages => &["notifications"],
            List::DeadLetters => &["dead-letters"],
            List::Audit => &["notifications", "audit"],
            List::Archive => &["archive"],
            List::Stats => BREAKDOWN,
            List::Recipients => &["recipients"],
            List::Suppressions => &["suppressions"],
            List::EventTypes => &["event-types"],
            List::Tenants => &["tenants"],
            List::Jobs => &["jobs"],
            List::Pauses => &["pauses"],
            List::Keys => &["keys"],
        };
        let asked =
            [self.filters.query(), query([("status", self.status), ("by", self.by)])].concat();
        let format = if output.json { Format::Jsonl } else { self.format };
        Remote::from_env()?.print_all(path, &asked, format).await
    }
}
