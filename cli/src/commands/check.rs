use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Result, anyhow};
use serde_json::json;
use tocsin_domain::text::count;

use crate::{
    catalog,
    catalog::{Fault, Loaded},
    contracts,
    contracts::{Estate, Findings},
    output::{Output, plain},
};

#[derive(clap::Args)]
pub struct Check {
    #[arg(default_value = "catalog")]
    dir: PathBuf,
    /// Check it as `[env.NAME]` sees it
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// An AsyncAPI document or a manifest of who publishes and subscribes to what. Repeatable
    #[arg(long, value_name = "FILE")]
    estate: Vec<PathBuf>,
    /// The catalog as it was published, to find breaking changes
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
}

impl Check {
    pub fn run(self, output: Output) -> bool {
        let (findings, summary) = self
            .find()
            .unwrap_or_else(|faults| (Findings { faults, information: Vec::new() }, String::new()));
        let Findings { faults, information } = findings;
        let describe = |f: &Fault| json!({"file": f.file, "line": f.line(), "message": f.message});
        let data = json!({"faults": faults.iter().map(describe).collect::<Vec<_>>(), "information": information});
        output.print(&data, || {
            let notes: String =
                information.iter().map(|note| format!("note: {}\n", plain(note))).collect();
            notes
                + &if faults.is_empty() {
                    summary
                } else {
                    render(&faults, std::io::stdout().is_terminal())
                }
        });
        faults.is_empty()
    }

    fn find(&self) -> Result<(Findings, String), Vec<Fault>> {
        let loaded = catalog::load(&self.dir, self.env.as_deref())?;
        let mut findings =
            read_estate(&self.estate)?.map(|estate| estate.check(&loaded)).unwrap_or_default();
        findings.faults.extend(own_faults(&loaded));
        if let Some(published) = &self.against {
            findings
                .faults
                .extend(contracts::breaking_changes(&catalog::load(published, None)?, &loaded));
        }
        let counts = [
            count(loaded.declarations.len(), "type"),
            count(loaded.catalog.rules, "rule"),
            count(loaded.catalog.examples.len(), "example"),
        ];
        Ok((findings, format!("No faults in {}.", counts.join(", "))))
    }
}

fn own_faults(loaded: &Loaded) -> Vec<Fault> {
    [contracts::unknown_fields(loaded), loaded.try_examples()].concat()
}

pub(super) fn read_estate(files: &[PathBuf]) -> Result<Option<Estate>, Vec<Fault>> {
    let mut estate = Estate::default();
    files.iter().try_for_each(|file| estate.add(file)).map_err(|fault| vec![fault])?;
    Ok((!files.is_empty()).then_some(estate))
}

/// For a command that needs a catalog it can read.
pub(super) fn loaded(dir: &Path, env: Option<&str>) -> Result<Loaded> {
    catalog::load(dir, env).map_err(|faults| refuse(&faults))
}

/// For a command that needs a catalog with no faults at all.
pub(super) fn checked(dir: &Path, env: Option<&str>) -> Result<Loaded> {
    let loaded = loaded(dir, env)?;
    let faults = own_faults(&loaded);
    if faults.is_empty() { Ok(loaded) } else { Err(refuse(&faults)) }
}

pub(super) fn refuse(faults: &[Fault]) -> anyhow::Error {
    anyhow!("there are faults\n\n{}", render(faults, std::io::stderr().is_terminal()))
}

fn render(faults: &[Fault], in_colour: bool) -> String {
    let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
    let one = |fault: &Fault| {
        let path = fault.file.display().to_string();
        let snippet = Snippet::source(&*fault.text).path(&path).fold(true);
        let snippet = snippet.annotation(AnnotationKind::Primary.span(fault.span.clone()));
        renderer.render(&[Level::ERROR.primary_title(&fault.message).element(snippet)])
    };
    let rendered: Vec<_> = faults.iter().map(one).collect();
    format!("{}\n\n{}.", rendered.join("\n\n"), count(faults.len(), "fault"))
}
