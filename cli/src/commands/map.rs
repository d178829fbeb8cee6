use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::check::{loaded, read_estate, refuse};
use crate::{
    contracts,
    output::{Output, print},
};

#[derive(clap::Args)]
pub struct Map {
    #[arg(default_value = "catalog")]
    dir: PathBuf,
    /// Apply the catalog's `[env.NAME]`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Adds the services in this AsyncAPI document or manifest, and marks broken edges. Repeatable
    #[arg(long, value_name = "FILE")]
    estate: Vec<PathBuf>,
    /// Print what Tocsin receives as an AsyncAPI 3 document instead
    #[arg(long, conflicts_with = "estate")]
    asyncapi: bool,
}

impl Map {
    pub fn run(self, output: Output) -> Result<()> {
        let loaded = loaded(&self.dir, self.env.as_deref())?;
        if self.asyncapi {
            print(&format!("{:#}", contracts::to_asyncapi(&loaded)));
        } else {
            let estate = read_estate(&self.estate).map_err(|faults| refuse(&faults))?;
            let drawing = contracts::to_mermaid(&loaded, estate.as_ref());
            output.print(&json!({"mermaid": drawing}), || drawing.clone());
        }
        Ok(())
    }
}
