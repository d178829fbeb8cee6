//! The benchmark. It runs the built functions and two Powertools peers as black boxes, behind a
//! loopback Lambda Runtime API. docs/performance.md describes the method.

mod aws;
mod catalog;
mod cost;
mod deployment;
mod http;
mod lambda;
mod measure;
mod programs;
mod report;
mod run;
mod seed;
mod template;
mod workload;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Parser;
use programs::{Paths, Setup};
use run::Plan;
use serde_json::json;

/// Measures Tocsin's functions. A missed target is printed; only a broken run is an error.
#[derive(Parser)]
struct Options {
    #[command(flatten)]
    plan: Plan,
    /// Where results.json and results.md go
    #[arg(long, default_value = "target/bench")]
    out: PathBuf,
    /// Also put the tables into this page, in place of the ones it has
    #[arg(long, value_name = "PAGE", conflicts_with_all = ["only", "no_peers", "quick"])]
    update: Option<PathBuf>,
    #[command(flatten)]
    paths: Paths,
}

// One thread, so that on two cores the function under test has the other to itself.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Options { plan, out, update, paths } = Options::parse();
    let results = plan.run(&Setup::new(paths)?).await?;
    let targets = report::targets::judge(&results);
    let tables = report::markdown(&results, &targets);
    print!("\n{tables}");

    fs::create_dir_all(&out)?;
    let json = json!({"targets": targets, "results": results});
    fs::write(out.join("results.json"), format!("{json:#}\n"))?;
    fs::write(out.join("results.md"), &tables)?;
    update.map_or(Ok(()), |page| replace_tables(&page, &tables))
}

fn replace_tables(page: &Path, tables: &str) -> Result<()> {
    const BEGIN: &str = "<!-- begin figures -->";
    const END: &str = "<!-- end figures -->";
    let text = fs::read_to_string(page)?;
    let ((before, _), (_, after)) = (text.split_once(BEGIN).zip(text.split_once(END)))
        .with_context(|| format!("{} needs the lines {BEGIN} and {END}", page.display()))?;
    Ok(fs::write(page, format!("{before}{BEGIN}\n\n{tables}\n{END}{after}"))?)
}
