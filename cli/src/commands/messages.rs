use anyhow::Result;
use tocsin_api::views::MessageView;

use super::filters::MessageFilters;
use crate::{
    output::{Column, Output, columns},
    remote::{Remote, query},
};

pub(super) const COLUMNS: &[Column<MessageView>] =
    columns!(MessageView: id, r#type, channel, recipient, status, reason);

#[derive(clap::Args)]
pub struct Messages {
    /// pending, sending, sent, failed, skipped or cancelled
    #[arg(long)]
    status: Option<String>,
    #[command(flatten)]
    filters: MessageFilters,
    /// The most to show
    #[arg(long, default_value_t = 50)]
    limit: usize,
}

impl Messages {
    pub async fn run(self, output: Output) -> Result<()> {
        let remote = Remote::from_env()?;
        let filters =
            [self.filters.query(&remote).await?, query([("status", self.status)])].concat();
        let messages = remote.list(&["notifications"], &filters, self.limit.max(1)).await?;
        output.table(&messages, COLUMNS);
        Ok(())
    }
}
