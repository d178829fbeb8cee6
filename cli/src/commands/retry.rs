use anyhow::{Result, ensure};
use reqwest::Method;
use tocsin_api::views::Retried;

use super::{
    filters::{MessageFilters, as_body},
    jobs::RunOptions,
};
use crate::{
    output::Output,
    remote::{Remote, query},
};

#[derive(clap::Args)]
pub struct Retry {
    /// One message, to attempt now, past any breaker, pause or quiet hours
    #[arg(conflicts_with_all = ["MessageFilters", "Filters", "Span", "all", "RunOptions"])]
    id: Option<String>,
    /// Send that message even if its recipient may then be told twice
    #[arg(long, requires = "id")]
    force: bool,
    #[command(flatten)]
    filters: MessageFilters,
    /// Every failed message
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    run_options: RunOptions,
}

impl Retry {
    pub async fn run(self, output: Output) -> Result<bool> {
        let remote = Remote::from_env()?;
        let filters = self.filters.query(&remote).await?;
        let Some(id) = &self.id else {
            let is_meant = self.all || self.run_options.dry_run || !filters.is_empty();
            ensure!(is_meant, "say which to retry: an id, filters, or --all");
            let path = ["notifications", "failed", "retry"];
            return self.run_options.apply(&remote, &path, as_body(filters), output).await;
        };
        let force = query([("force", self.force.then(|| "true".to_owned()))]);
        let request = remote.request(Method::POST, &["notifications", id, "retry"], &force);
        let retried: Retried = remote.send(request).await?.success()?;
        output.fields(&retried, &[]);
        Ok(retried.delivered)
    }
}
