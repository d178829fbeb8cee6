use anyhow::Result;

use crate::{
    output::Output,
    remote::{Remote, query},
};

pub(super) const COLUMNS: &[&str] = &["id", "type", "channel", "recipient", "status", "reason"];

#[derive(clap::Args)]
pub struct Messages {
    #[arg(long, value_name = "ID")]
    event: Option<String>,
    #[arg(long)]
    recipient: Option<String>,
    /// pending, sending, sent, failed, skipped or cancelled
    #[arg(long)]
    status: Option<String>,
    #[arg(long)]
    tenant: Option<String>,
    /// The most to show
    #[arg(long, default_value_t = 50)]
    limit: usize,
}

impl Messages {
    pub async fn run(self, output: Output) -> Result<()> {
        let filters = query([
            ("eventId", self.event),
            ("recipient", self.recipient),
            ("status", self.status),
            ("tenant", self.tenant),
        ]);
        let messages =
            Remote::from_env()?.list(&["notifications"], &filters, self.limit.max(1)).await?;
        output.table(messages, COLUMNS);
        Ok(())
    }
}
