//! Jobs: starting one or its dry run, following it, and cancelling it.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};
use tocsin_api::views::{DryRunOutcomeView, DryRunView, JobView, Repair};
use tocsin_domain::{
    job::{JobKind, JobStatus},
    text::count,
};

use crate::{
    output::{Column, Output, columns, plain, progress, table},
    remote::Remote,
};

pub(super) const COLUMNS: &[Column<JobView>] =
    columns!(JobView: id, created_at, kind, status, matched, done, changed, selection);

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
        output.table(&jobs, COLUMNS);
        Ok(true)
    }
}

/// The options of a command that starts a job.
#[derive(clap::Args)]
pub struct RunOptions {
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

impl RunOptions {
    /// False if the job ended and left something undone.
    pub async fn apply(
        &self,
        remote: &Remote,
        path: &[&str],
        mut request: Value,
        output: Output,
    ) -> Result<bool> {
        request["dryRun"] = json!(self.dry_run);
        request["rate"] = json!(self.rate);
        if self.dry_run {
            return dry_run(remote, path, request, output).await.map(|()| true);
        }
        let started: Repair = remote.call(Method::POST, path, &request).await?;
        let job = started.job.context("the stack started no job")?;
        if self.no_wait {
            output.print(&job, || job.id.to_string());
            return Ok(true);
        }
        follow(remote, job, output).await
    }
}

const DRY_RUN_COLUMNS: &[Column<DryRunView>] =
    columns!(DryRunView: outcome, event_id, recipient, channel);
const DETAIL: Column<DryRunView> = Column {
    field: "detail",
    value: |row| json!(row.reason.as_ref().or(row.subject.as_ref()).or(row.text.as_ref())),
};

async fn dry_run(remote: &Remote, path: &[&str], mut request: Value, output: Output) -> Result<()> {
    let mut matched = 0;
    let mut preview = Vec::new();
    loop {
        let page: Repair = remote.call(Method::POST, path, &request).await?;
        matched += page.matched;
        preview.extend(page.preview);
        let Some(next) = page.next else { break };
        request["after"] = json!(next);
    }
    // What would not go out comes last, where it is seen.
    preview.sort_by_cached_key(|row| {
        (row.outcome != DryRunOutcomeView::Send, row.outcome.to_string())
    });
    output.print(&json!({"matched": matched, "preview": preview}), || {
        let outcomes = preview.chunk_by(|one, other| one.outcome == other.outcome);
        let tally: String = outcomes
            .map(|rows| {
                format!(
                    " Would {}: {}.",
                    rows[0].outcome,
                    rows.iter().map(|row| row.count).sum::<usize>()
                )
            })
            .collect();
        let total = format!("{} matched.{tally} Nothing was changed.", count(matched, "record"));
        let shown = table(&preview, DRY_RUN_COLUMNS.iter().chain([&DETAIL]));
        if preview.is_empty() { total } else { format!("{shown}\n\n{total}") }
    });
    Ok(())
}

pub(super) async fn follow(remote: &Remote, mut job: JobView, output: Output) -> Result<bool> {
    let id = job.id.to_string();
    let bar = progress(job.matched);
    if job.status == JobStatus::Running {
        bar.println(format!(
            "Job {id} goes on if you stop this; `tocsin jobs cancel {id}` ends it."
        ));
    }
    while job.status == JobStatus::Running {
        bar.set_length(job.matched as u64);
        bar.set_position(job.done as u64);
        tokio::time::sleep(Duration::from_millis(250)).await;
        job = remote.get(&["jobs", &id], &[]).await?;
    }
    bar.finish_and_clear();

    let left = job.done - job.changed;
    let (noun, verb, others) = match job.kind {
        JobKind::Retry => ("message", "retried", "were left alone; a dry run says why"),
        JobKind::Replay => ("dead letter", "replayed", "refused again; `tocsin dlq list` says why"),
        JobKind::Discard => ("dead letter", "discarded", "could not be"),
        JobKind::Resume => ("message", "woken", "had moved on"),
        JobKind::Purge => {
            ("record", "purged", "kept, with messages that are unfinished, newer or in an inbox")
        }
    };
    let is_done = job.status == JobStatus::Done;
    output.print(&job, || {
        let mut text = format!("{} {verb}.", count(job.changed, noun));
        text.extend((left > 0).then(|| format!(" {left} {others}.")));
        text.extend((!is_done).then(|| format!(" The job's status is {}.", plain(job.status))));
        text
    });
    Ok(is_done && (left == 0 || !matches!(job.kind, JobKind::Replay | JobKind::Discard)))
}
