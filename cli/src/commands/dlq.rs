use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::json;
use tocsin_api::views::DeadLetterView;

use super::{
    filters::{Filters, as_body},
    jobs::RunOptions,
};
use crate::{
    output::{Column, Output, columns},
    remote::Remote,
};

const COLUMNS: &[Column<DeadLetterView>] =
    columns!(DeadLetterView: id, created_at, reason, tenant, r#type, detail);

#[derive(clap::Subcommand)]
pub enum Dlq {
    /// List open dead letters, newest first
    List(Filters),
    /// Show one, with its whole body
    Show { id: String },
    /// Set the text that a replay takes in place of the original, which is kept
    Correct { id: String, file: PathBuf },
    /// Put dead letters through again, oldest first. Safe to run twice
    Replay {
        #[command(flatten)]
        selection: Selection,
        /// Replay even events that are too old to be checked for repeats
        #[arg(long)]
        force: bool,
    },
    /// Close dead letters without processing them
    Discard(Selection),
}

#[derive(clap::Args)]
pub struct Selection {
    #[arg(conflicts_with_all = ["Filters", "Span", "all"])]
    ids: Vec<String>,
    #[command(flatten)]
    filters: Filters,
    /// Every open dead letter
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    run_options: RunOptions,
}

impl Dlq {
    pub async fn run(self, output: Output) -> Result<bool> {
        let remote = Remote::from_env()?;
        match self {
            Dlq::List(filters) => {
                let filters = filters.query(&remote).await?;
                let letters = remote.list(&["dead-letters"], &filters, usize::MAX).await?;
                output.table(&letters, COLUMNS);
            }
            Dlq::Show { id } => {
                let letter: DeadLetterView = remote.get(&["dead-letters", &id], &[]).await?;
                output.fields(&letter, &["body", "correction"]);
            }
            Dlq::Correct { id, file } => {
                let text = std::fs::read(&file)
                    .with_context(|| format!("cannot read {}", file.display()))?;
                let request =
                    remote.request(Method::PUT, &["dead-letters", &id, "correction"], &[]);
                let letter: DeadLetterView = remote.send(request.body(text)).await?.success()?;
                output.print(&letter, || {
                    format!("Corrected. Try `tocsin dlq replay {id} --dry-run`.")
                });
            }
            Dlq::Replay { selection, force } => {
                return selection.apply(&remote, "replay", force, output).await;
            }
            Dlq::Discard(selection) => {
                return selection.apply(&remote, "discard", false, output).await;
            }
        }
        Ok(true)
    }
}

impl Selection {
    async fn apply(self, remote: &Remote, verb: &str, force: bool, output: Output) -> Result<bool> {
        let filters = self.filters.query(remote).await?;
        let is_meant =
            !self.ids.is_empty() || !filters.is_empty() || self.all || self.run_options.dry_run;
        ensure!(is_meant, "say which to {verb}: ids, filters, or --all");
        // A mistyped id would otherwise only match nothing.
        for id in &self.ids {
            remote
                .get::<DeadLetterView>(&["dead-letters", id], &[])
                .await
                .with_context(|| id.clone())?;
        }
        let mut request = as_body(filters);
        request["ids"] = json!(Some(&self.ids).filter(|ids| !ids.is_empty()));
        request["force"] = json!(force);
        self.run_options.apply(remote, &["dead-letters", verb], request, output).await
    }
}
