use std::{fs, io::Write, path::PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::check::{loaded, refuse};
use crate::{contracts, output::Output};

#[derive(clap::Args)]
pub struct Import {
    /// AsyncAPI documents, manifests, or events as their publishers send them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[arg(long, value_name = "DIR", default_value = "catalog")]
    catalog: PathBuf,
    /// The source they all belong to, in place of the names that the files suggest
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

impl Import {
    pub fn run(self, output: Output) -> Result<()> {
        let settings = self.catalog.join("tocsin.toml");
        fs::create_dir_all(&self.catalog)?;
        let appendable = fs::File::options().create(true).append(true).open(&settings);
        let mut appendable =
            appendable.with_context(|| format!("cannot write {}", settings.display()))?;
        let import = contracts::import(
            &self.catalog,
            &loaded(&self.catalog, None)?,
            &self.files,
            self.source.as_deref(),
        );
        let import = import.map_err(|fault| refuse(&[fault]))?;

        appendable.write_all(import.settings.as_bytes())?;
        let mut written: Vec<_> =
            (!import.settings.is_empty()).then_some(&settings).into_iter().collect();
        for (path, text) in &import.files {
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| fs::write(path, text))
                .with_context(|| format!("cannot write {}", path.display()))?;
            written.push(path);
        }
        output.print(&json!({"written": written, "notes": import.notes}), || {
            let lines = written
                .iter()
                .map(|path| format!("wrote {}", path.display()))
                .chain(import.notes.clone());
            lines
                .reduce(|all, line| format!("{all}\n{line}"))
                .unwrap_or("Nothing new to import.".to_owned())
        });
        Ok(())
    }
}
