//! Jobs: starting one or its dry run, following it, and cancelling it.

use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};
use tocsin_core::text::count;

use crate::{
    output::{Output, items, number, plain, progress, table},
    remote::Remote,
};

pub(super) const COLUMNS: &[&str] =
    &["id", "createdAt", "kind", "status", "matched", "done", "changed", "selection"];

#[derive(clap::Args)]
pub struct Jobs {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a job's progress until it ends
    Wait { id: String },
    /// Stop a job. What it has done stays done
    Cancel { id: String },
}

impl Jobs {
    pub async fn run(self, output: Output) -> Result<bool> {
        let remote = Remote::from_env()?;
        let jobs = match self.action {
            None => remote.list(&["jobs"], &[], 50).await?,
            Some(Action::Cancel { id }) => {
                vec![remote.call(Method::POST, &["jobs", &id, "cancel"], &json!({})).await?]
            }
            Some(Action::Wait { id }) => {
                return follow(&remote, remote.get(&["jobs", &id], &[]).await?, output).await;
            }
        };
        output.table(jobs, COLUMNS);
        Ok(true)
    }
}

/// The options of a command that starts a job.
#[derive(clap::Args)]
pub struct Manner {
    /// Show what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// In records a second [default: 100]
    #[arg(long)]
    rate: Option<u32>,
    /// Return once the job has started
    #[arg(long)]
    no_wait: bool,
}

impl Manner {
    /// False if the job ended and left something undone.
    pub async fn apply(
        &self,
        remote: &Remote,
        path: &[&str],
        mut request: Value,
        output: Output,
    ) -> Result<bool> {
        (request["dryRun"], request["rate"]) = (json!(self.dry_run), json!(self.rate));
        if self.dry_run {
            return rehearse(remote, path, request, output).await.map(|()| true);
        }
        let job = remote.call(Method::POST, path, &request).await?["job"].take();
        if self.no_wait {
            output.print(&job, || plain(&job["id"]));
            return Ok(true);
        }
        follow(remote, job, output).await
    }
}

async fn rehearse(
    remote: &Remote,
    path: &[&str],
    mut request: Value,
    output: Output,
) -> Result<()> {
    let (mut matched, mut preview) = (0, Vec::new());
    loop {
        let mut answer = remote.call(Method::POST, path, &request).await?;
        matched += number(&answer["matched"]);
        preview.extend_from_slice(items(&answer["preview"]));
        request["after"] = answer["next"].take();
        if request["after"].is_null() {
            break;
        }
    }
    // What would not go out comes last, where it is seen.
    preview.sort_by_cached_key(|row| (row["outcome"] != "send", plain(&row["outcome"])));
    output.print(&json!({"matched": matched, "preview": preview}), || {
        let outcomes = preview.chunk_by(|one, other| one["outcome"] == other["outcome"]);
        let tally =
            outcomes.map(|rows| format!(" Would {}: {}.", plain(&rows[0]["outcome"]), rows.len()));
        let total = format!(
            "{} matched.{} Nothing was changed.",
            count(matched, "record"),
            tally.collect::<String>()
        );
        let gist = |row: &Value| {
            let mut row = row.clone();
            let first =
                ["reason", "subject", "text"].into_iter().find(|field| !row[field].is_null());
            row["detail"] = row[first.unwrap_or_default()].clone();
            row
        };
        let rows: Vec<_> = preview.iter().map(gist).collect();
        let shown = table(&rows, &["outcome", "eventId", "recipient", "channel", "detail"]);
        if rows.is_empty() { total } else { format!("{shown}\n\n{total}") }
    });
    Ok(())
}

pub(super) async fn follow(remote: &Remote, mut job: Value, output: Output) -> Result<bool> {
    let (id, bar) = (plain(&job["id"]), progress(number(&job["matched"])));
    if job["status"] == "running" {
        bar.println(format!(
            "Job {id} goes on if you stop this; `tocsin jobs cancel {id}` ends it."
        ));
    }
    while job["status"] == "running" {
        bar.set_length(number(&job["matched"]) as u64);
        bar.set_position(number(&job["done"]) as u64);
        tokio::time::sleep(Duration::from_millis(250)).await;
        job = remote.get(&["jobs", &id], &[]).await?;
    }
    bar.finish_and_clear();

    let (kind, changed) = (plain(&job["kind"]), number(&job["changed"]));
    let left = number(&job["done"]) - changed;
    let (noun, verb, others) = match kind.as_str() {
        "retry" => ("message", "retried", "were no longer failed, or have been retried too often"),
        "replay" => ("dead letter", "replayed", "refused again; `tocsin dlq list` says why"),
        "discard" => ("dead letter", "discarded", "could not be"),
        "resume" => ("message", "woken", "had moved on"),
        _ => ("record", "purged", "kept, with messages that are unfinished, newer or in an inbox"),
    };
    output.print(&job, || {
        let mut text = format!("{} {verb}.", count(changed, noun));
        text.extend((left > 0).then(|| format!(" {left} {others}.")));
        text.extend(
            (job["status"] != "done")
                .then(|| format!(" The job's status is {}.", plain(&job["status"]))),
        );
        text
    });
    Ok(job["status"] == "done" && (left == 0 || noun != "dead letter"))
}
