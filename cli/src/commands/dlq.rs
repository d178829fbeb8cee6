use anyhow::{Result, bail};
use reqwest::Method;
use serde_json::{Value, json};
use tocsin_core::clock::Time;

use crate::{
    output::{Output, count, plain, progress, table},
    remote::{Remote, query},
};

const COLUMNS: &[&str] = &["id", "createdAt", "reason", "tenant", "type", "detail"];

/// How many are handled by one request. An interrupted run loses nothing: what is left stays open.
const STEP: usize = 50;

#[derive(clap::Subcommand)]
pub enum Dlq {
    /// List open dead letters, newest first
    List(Filters),
    /// Show one, with its whole body
    Show { id: String },
    /// Put dead letters through again, oldest first. Safe to interrupt and to run twice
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
pub struct Filters {
    /// For example malformed, unknown_type, schema, conflict or exhausted
    #[arg(long)]
    reason: Option<String>,
    #[arg(long)]
    r#type: Option<String>,
    #[arg(long)]
    tenant: Option<String>,
    /// A time, a UTC date, or how long ago (2h)
    #[arg(long, value_parser = super::past)]
    since: Option<Time>,
    #[arg(long, value_parser = super::past)]
    until: Option<Time>,
}

#[derive(clap::Args)]
pub struct Selection {
    #[arg(conflicts_with_all = ["reason", "type", "tenant", "since", "until", "all"])]
    ids: Vec<String>,
    #[command(flatten)]
    filters: Filters,
    /// Every open dead letter
    #[arg(long)]
    all: bool,
    /// Show what would be affected, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Filters {
    fn query(&self) -> Vec<(&'static str, String)> {
        query([
            ("reason", self.reason.clone()),
            ("type", self.r#type.clone()),
            ("tenant", self.tenant.clone()),
            ("since", self.since.map(|time| time.to_string())),
            ("until", self.until.map(|time| time.to_string())),
        ])
    }
}

impl Dlq {
    pub async fn run(self, output: Output) -> Result<bool> {
        let remote = Remote::from_env()?;
        match self {
            Dlq::List(filters) => {
                output.table(
                    remote.list(&["dead-letters"], &filters.query(), usize::MAX).await?,
                    COLUMNS,
                );
            }
            Dlq::Show { id } => {
                let letter = remote.get(&["dead-letters", &id], &[]).await?;
                output.print(&letter, || show(&letter));
            }
            Dlq::Replay { selection, force } => {
                return selection.apply(&remote, "replay", force, output).await;
            }
            Dlq::Discard(selection) => {
                let Selection { ids, filters, all, dry_run } = &selection;
                if ids.is_empty() && filters.query().is_empty() && !all && !dry_run {
                    bail!("say which to discard: ids, filters, or --all");
                }
                return selection.apply(&remote, "discard", false, output).await;
            }
        }
        Ok(true)
    }
}

fn show(letter: &Value) -> String {
    let fields = letter.as_object().into_iter().flatten().filter(|(name, _)| *name != "body");
    let head: String =
        fields.map(|(name, value)| format!("{name:10} {}\n", plain(value))).collect();
    let body = letter["body"].as_str().unwrap_or_default().lines().map(|line| plain(&line.into()));
    format!("{head}\n{}", body.collect::<Vec<_>>().join("\n"))
}

impl Selection {
    /// Oldest first.
    async fn find(&self, remote: &Remote) -> Result<Vec<Value>> {
        let mut letters = Vec::new();
        for id in &self.ids {
            letters.push(remote.get(&["dead-letters", id], &[]).await?);
        }
        if self.ids.is_empty() {
            letters = remote.list(&["dead-letters"], &self.filters.query(), usize::MAX).await?;
            letters.reverse();
        }
        letters.retain(|letter| letter["status"] == "open");
        Ok(letters)
    }

    /// True if none is left open.
    async fn apply(self, remote: &Remote, verb: &str, force: bool, output: Output) -> Result<bool> {
        let letters = self.find(remote).await?;
        if self.dry_run {
            let data = json!({"matched": letters.len(), "dryRun": true, "deadLetters": letters});
            let total = count(letters.len(), "dead letter");
            output
                .print(&data, || format!("{}\n\nWould {verb} {total}.", table(&letters, COLUMNS)));
            return Ok(true);
        }

        let progress = progress(letters.len());
        let (mut matched, mut closed) = (0, 0);
        for step in letters.chunks(STEP) {
            let ids: Vec<_> = step.iter().map(|letter| &letter["id"]).collect();
            let request = json!({"ids": ids, "force": force});
            let answer = remote.call(Method::POST, &["dead-letters", verb], &request).await?;
            matched += answer["matched"].as_u64().unwrap_or(0) as usize;
            closed += answer["closed"].as_u64().unwrap_or(0) as usize;
            progress.inc(step.len() as u64);
        }
        progress.finish_and_clear();

        output.print(&json!({"matched": matched, "closed": closed}), || {
            let done = format!("{} {verb}ed.", count(closed, "dead letter"));
            match matched - closed {
                0 => done,
                left => format!("{done} {left} refused again; `tocsin dlq list` says why."),
            }
        });
        Ok(closed == matched)
    }
}
