use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result};

use super::{filters::as_body, jobs::RunOptions};
use crate::{
    output::Output,
    remote::{Format, Remote, query},
    when::When,
};

#[derive(clap::Args)]
pub struct Purge {
    /// What had finished by this time, UTC date, or this long ago (7d)
    #[arg(long)]
    until: When,
    /// Only in this tenant
    #[arg(long)]
    tenant: Option<String>,
    /// First copy every record up to then into this new file, as JSON Lines
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    archive: Option<PathBuf>,
    #[command(flatten)]
    run_options: RunOptions,
}

impl Purge {
    pub async fn run(self, output: Output) -> Result<bool> {
        let remote = Remote::from_env()?;
        let now = remote.now().await?;
        // What finishes after the archive was begun may not be in it.
        let until = self.until.before(now).min(now);
        let span = query([("until", Some(until.to_string())), ("tenant", self.tenant)]);
        if let Some(path) = &self.archive {
            let write = async {
                let mut file = File::create_new(path)?;
                remote.export(&["archive"], &span, Format::Jsonl, &mut file).await?;
                anyhow::Ok(file.sync_all()?)
            };
            write
                .await
                .with_context(|| format!("nothing was purged: cannot write {}", path.display()))?;
        }
        self.run_options.apply(&remote, &["purge"], as_body(span), output).await
    }
}
