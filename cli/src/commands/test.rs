use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use tocsin_domain::text::count;

use super::check::loaded;
use crate::{
    output::Output,
    scenario::{Scenario, play, scenario_files},
};

#[derive(clap::Args)]
pub struct Test {
    /// The catalog, whose scenarios/ folder holds them
    #[arg(default_value = "catalog")]
    dir: PathBuf,
    /// Only the scenarios with this in their file's name
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
    /// Apply the catalog's `[env.NAME]`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
}

impl Test {
    /// False if a scenario fails.
    pub async fn run(self, output: Output) -> Result<bool> {
        let mut paths = scenario_files(&self.dir);
        paths.retain(|path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().contains(&self.only))
        });
        ensure!(
            !paths.is_empty(),
            "there is no such scenario in {}",
            self.dir.join("scenarios").display()
        );

        let mut results = Vec::new();
        for path in paths {
            let catalog = loaded(&self.dir, self.env.as_deref())?.catalog;
            let fault = match Scenario::read(&path) {
                Ok(scenario) => play(&scenario, catalog).await?,
                Err(fault) => Some(fault),
            };
            results.push((path, fault));
        }
        let failed = results.iter().filter(|(_, fault)| fault.is_some()).count();
        let rows: Vec<_> = results
            .iter()
            .map(|(path, fault)| {
                let (line, message) = fault.as_ref().map(|it| (it.line(), &it.message)).unzip();
                json!({"file": path, "passed": fault.is_none(), "line": line, "message": message})
            })
            .collect();
        output.print(&rows, || {
            let lines = results.iter().map(|(path, fault)| match fault {
                None => format!("ok      {}\n", path.display()),
                Some(fault) => format!(
                    "FAILED  {}:{}: {}\n",
                    path.display(),
                    fault.line(),
                    fault.message.replace('\n', "\n        ")
                ),
            });
            format!(
                "{}\n{}, {failed} failed.",
                lines.collect::<String>(),
                count(results.len(), "scenario")
            )
        });
        Ok(failed == 0)
    }
}
