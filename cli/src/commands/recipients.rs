use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tocsin_api::views::{Erased, Imported, RowError};
use tocsin_domain::{
    recipient::{SheetRow, read_sheet},
    text::count,
};

use crate::{
    output::{Output, plain, print, progress},
    remote::{Format, Remote, query},
};

/// Rows in one request.
const STEP: usize = 200;

#[derive(clap::Args)]
pub struct Recipients {
    #[command(subcommand)]
    action: Action,
    /// Their tenant, if the key spans several
    #[arg(long, global = true)]
    tenant: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create or update recipients from CSV or JSON Lines. Safe to run twice
    Import {
        file: PathBuf,
        /// Also add them to this group
        #[arg(long, value_name = "NAME")]
        group: Option<String>,
    },
    /// Print every recipient
    Export {
        #[arg(long, value_enum, default_value = "csv")]
        format: Format,
    },
    /// Delete a person, and remove their addresses and content from all that is stored
    Erase { id: String },
}

impl Recipients {
    pub async fn run(self, output: Output) -> Result<bool> {
        let (remote, tenant) = (Remote::from_env()?, query([("tenant", self.tenant)]));
        let post = async |path: &[&str], body: String| {
            remote
                .send(remote.request(Method::POST, path, &tenant).body(body))
                .await?
                .success::<IgnoredAny>()
        };
        match self.action {
            Action::Export { format } => {
                remote
                    .print_all(
                        &["recipients"],
                        &tenant,
                        if output.json { Format::Jsonl } else { format },
                    )
                    .await?
            }
            Action::Erase { id } => erase(&remote, &id, &tenant).await?,
            Action::Import { file, group } => {
                let text = std::fs::read_to_string(&file)
                    .with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
                let (mut patches, mut errors) = (Vec::new(), Vec::new());
                for SheetRow { row, patch } in read_sheet(&text)? {
                    match patch {
                        Ok(patch) => patches.push(Value::from(patch)),
                        Err(error) => errors.push(RowError { row, error: error.to_string() }),
                    }
                }
                let progress = progress(patches.len());
                for step in patches.chunks(STEP) {
                    post(
                        &["imports", "recipients"],
                        step.iter().map(|patch| format!("{patch}\n")).collect(),
                    )
                    .await?;
                    if let Some(group) = &group {
                        let ids: Vec<_> = step.iter().map(|patch| &patch["id"]).collect();
                        post(&["groups", group, "members"], json!({"add": ids}).to_string())
                            .await?;
                    }
                    progress.inc(step.len() as u64);
                }
                progress.finish_and_clear();
                let result = Imported { imported: patches.len(), errors };
                let errors = &result.errors;
                output.print(&result, || {
                    let lines: String = errors
                        .iter()
                        .map(|error| format!("row {}: {}\n", error.row, plain(&error.error)))
                        .collect();
                    format!(
                        "{lines}Imported {}; {} with errors.",
                        count(patches.len(), "recipient"),
                        count(errors.len(), "row")
                    )
                });
                return Ok(errors.is_empty());
            }
        }
        Ok(true)
    }
}

async fn erase(remote: &Remote, id: &str, tenant: &[(&str, String)]) -> Result<()> {
    let (mut found, mut after) = (false, None);
    for _ in 0..200 {
        let query = [tenant, &query([("after", after)])].concat();
        let request = remote.request(Method::POST, &["recipients", id, "erase"], &query);
        let erased: Erased = remote.send(request.body("")).await?.success()?;
        found |= erased.found;
        if erased.done {
            ensure!(found, "this tenant has nothing on `{id}`; check the id and --tenant");
            print("Erased.");
            return Ok(());
        }
        after = erased.after.map(String::from);
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    bail!("work on their messages is still under way; run this again")
}
