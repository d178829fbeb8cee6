//! Stats, the audit trail, and the export of any list.

use anyhow::Result;
use tocsin_api::views::{AuditEntry, StatsRow};

use super::filters::{MessageFilters, channel_names};
use crate::{
    output::{Column, Output, columns},
    remote::{Format, Remote, query},
    when::Span,
};

const BREAKDOWN: &[&str] = &["notifications", "stats", "breakdown"];
const DIMENSIONS: &[Column<StatsRow>] = columns!(StatsRow: tenant, date, r#type, channel);
const COUNTS: &[Column<StatsRow>] =
    columns!(StatsRow: events, messages, attempts, sent, failed, skipped, cancelled, read);

#[derive(clap::Args)]
pub struct Stats {
    /// Any of tenant, date, type and channel, with commas between
    #[arg(long, value_delimiter = ',')]
    by: Vec<String>,
    /// Only in this tenant
    #[arg(long)]
    tenant: Option<String>,
    /// Only this event type
    #[arg(long)]
    r#type: Option<String>,
    #[arg(long, help = channel_names())]
    channel: Option<String>,
    #[command(flatten)]
    span: Span,
}

impl Stats {
    pub async fn run(self, output: Output) -> Result<()> {
        let by: Vec<_> = self.by.iter().map(|name| name.trim().to_lowercase()).collect();
        let remote = Remote::from_env()?;
        let mut asked = query([
            ("by", Some(by.join(","))),
            ("tenant", self.tenant),
            ("type", self.r#type),
            ("channel", self.channel),
        ]);
        asked.extend(self.span.query(&remote).await?);
        let rows: Vec<StatsRow> = remote.list(BREAKDOWN, &asked, usize::MAX).await?;
        let dimensions =
            by.iter().filter_map(|name| DIMENSIONS.iter().find(|it| it.name() == name));
        output.table(&rows, dimensions.chain(COUNTS));
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Audit {
    /// Only what this key asked for, by its id
    #[arg(long, value_name = "KEY")]
    by: Option<String>,
    /// Only in this tenant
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
        output.table(&actions, columns!(AuditEntry: at, by, key_name, tenant, action, detail));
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
    /// For messages, only those with this status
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
        let remote = Remote::from_env()?;
        let asked =
            [self.filters.query(&remote).await?, query([("status", self.status), ("by", self.by)])]
                .concat();
        let format = if output.json { Format::Jsonl } else { self.format };
        remote.print_all(path, &asked, format).await
    }
}
