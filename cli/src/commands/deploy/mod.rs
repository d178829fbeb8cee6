//! Puts a catalog beside a bundle's functions, and hands the result to SAM.

pub(super) mod adopt;
pub(super) mod subscriptions;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use tocsin_catalog::Catalog;

use super::check::checked;
use crate::{aws_cli::tool, output::print};

const FUNCTIONS: [&str; 6] = ["consumer", "retrier", "admin", "ingest", "relay", "scheduler"];

#[derive(clap::Args)]
pub struct Deploy {
    #[arg(long, value_name = "DIR", default_value = "catalog")]
    catalog: PathBuf,
    #[arg(long, value_name = "NAME")]
    stack: String,
    /// The SNS topic that alarms go to
    #[arg(long, value_name = "ARN")]
    alarm_topic: String,
    /// Apply the catalog's `[env.NAME]`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The unpacked bundle [default: the folder this program is in]
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// Set one of the template's parameters
    #[arg(long, value_name = "KEY=VALUE")]
    parameter: Vec<String>,
    /// Use this retained or restored table, and start paused
    #[arg(long, value_name = "NAME", conflicts_with = "out")]
    adopt_table: Option<String>,
    /// Write what would be deployed here, and do not deploy it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Manifest {
    version: String,
    architecture: String,
}

impl Deploy {
    pub async fn run(mut self) -> Result<()> {
        let catalog = checked(&self.catalog, self.env.as_deref())?.catalog;
        let bundle = match &self.bundle {
            Some(bundle) => bundle.clone(),
            None => std::env::current_exe()?.canonicalize()?.with_file_name(""),
        };
        let manifest = read_manifest(&bundle)?;
        let scratch = tempfile::tempdir()?;
        let staged = self.out.as_deref().unwrap_or(scratch.path());
        stage(&bundle, &catalog, staged).context("cannot stage the bundle")?;
        if self.out.is_some() {
            print(&format!("Staged in {}.", staged.display()));
            return Ok(());
        }

        if let Some(table) = &self.adopt_table {
            self.parameter.extend(adopt::adopt(table, &self.stack).await?);
        }
        let status = (tool("sam").current_dir(staged))
            .args(["deploy", "--template-file", "template.yaml", "--stack-name", &self.stack])
            .args(["--resolve-s3", "--capabilities", "CAPABILITY_IAM"])
            .args([
                "--no-confirm-changeset",
                "--no-fail-on-empty-changeset",
                "--parameter-overrides",
            ])
            .arg(format!("Architecture={}", manifest.architecture))
            .arg(format!("AlarmTopic={}", self.alarm_topic))
            .args(&self.parameter)
            .status()
            .context("cannot run `sam`; install the AWS SAM CLI")?;
        ensure!(status.success(), "`sam deploy` failed");
        Ok(())
    }
}

fn read_manifest(bundle: &Path) -> Result<Manifest> {
    let text = fs::read_to_string(bundle.join("bundle.json"));
    let text =
        text.with_context(|| format!("{} is not a bundle; pass --bundle", bundle.display()))?;
    let manifest: Manifest = serde_json::from_str(&text).context("cannot read bundle.json")?;
    // The packed catalog is private to a release.
    if manifest.version != env!("CARGO_PKG_VERSION") {
        bail!("the bundle is version {}; run the `tocsin` inside it", manifest.version);
    }
    Ok(manifest)
}

fn stage(bundle: &Path, catalog: &Catalog, staged: &Path) -> Result<()> {
    ensure!(
        staged.canonicalize().ok() != Some(bundle.canonicalize()?),
        "--out is the bundle itself",
    );
    for function in FUNCTIONS {
        let packed =
            if function == "admin" { catalog.pack_with_examples() } else { catalog.pack() };
        let [from, to] = [bundle, staged].map(|root| root.join("functions").join(function));
        fs::create_dir_all(&to)?;
        fs::copy(from.join("bootstrap"), to.join("bootstrap")).with_context(|| function)?;
        fs::write(to.join("catalog.json"), &packed)?;
    }
    // `Resources` is the template's last section, and JSON is YAML.
    let mut template = fs::read_to_string(bundle.join("template.yaml"))?;
    for (name, resource) in subscriptions::resources(catalog)? {
        template.push_str(&format!("\n  {name}: {resource}\n"));
    }
    Ok(fs::write(staged.join("template.yaml"), template)?)
}

#[derive(clap::Args)]
pub struct Pack {
    #[arg(default_value = "catalog")]
    dir: PathBuf,
    /// Apply the catalog's `[env.NAME]`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Pack {
    pub fn run(self) -> Result<()> {
        let packed = checked(&self.dir, self.env.as_deref())?.catalog.pack();
        fs::write(&self.out, packed).with_context(|| format!("cannot write {}", self.out.display()))
    }
}
