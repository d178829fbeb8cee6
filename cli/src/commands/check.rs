use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Result, anyhow};
use serde_json::json;
use tocsin_core::catalog::{self, Fault, Loaded};

use crate::output::{Output, count};

#[derive(clap::Args)]
pub struct Check {
    #[arg(default_value = "catalog")]
    dir: PathBuf,
    /// Check it as `[env.NAME]` sees it
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
}

impl Check {
    pub fn run(self, output: Output) -> bool {
        match check(&self.dir, self.env.as_deref()) {
            Ok(loaded) => {
                let types = loaded.catalog.event_types().count();
                let (rules, examples) = (loaded.catalog.rules, loaded.example_events().len());
                let data =
                    json!({"faults": [], "types": types, "rules": rules, "examples": examples});
                let counts =
                    [count(types, "type"), count(rules, "rule"), count(examples, "example")];
                output.print(&data, || format!("No faults in {}.", counts.join(", ")));
                true
            }
            Err(faults) => {
                let describe =
                    |f: &Fault| json!({"file": f.file, "line": f.line(), "message": f.message});
                let data = json!({"faults": faults.iter().map(describe).collect::<Vec<_>>()});
                output.print(&data, || render(&faults, std::io::stdout().is_terminal()));
                false
            }
        }
    }
}

fn check(dir: &Path, env: Option<&str>) -> Result<Loaded, Vec<Fault>> {
    let loaded = catalog::load(dir, env)?;
    let faults = loaded.try_examples();
    if faults.is_empty() { Ok(loaded) } else { Err(faults) }
}

/// For a command that needs a catalog with no faults at all.
pub(super) fn checked(dir: &Path, env: Option<&str>) -> Result<Loaded> {
    check(dir, env).map_err(|faults| refuse(&faults))
}

pub(super) fn refuse(faults: &[Fault]) -> anyhow::Error {
    anyhow!("the catalog has faults\n\n{}", render(faults, std::io::stderr().is_terminal()))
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
