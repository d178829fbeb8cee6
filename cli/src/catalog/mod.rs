//! Reads a catalog folder, and reports every fault it can find in one go.

mod event_file;
mod examples;
mod fault;
mod rule_table;

use std::path::{Path, PathBuf};

pub use fault::{Fault, File};
use tocsin_catalog::{
    Catalog,
    event_type::EventType,
    settings::{EmailProvider, Settings},
    template::{Partials, Template},
};
use tocsin_domain::content::Part;

/// How far below the catalog's root an `event.toml` is looked for.
const MAX_DEPTH: usize = 8;

pub struct Loaded {
    pub catalog: Catalog,
    pub declarations: Vec<Declaration>,
}

/// Where an event type is written down.
pub struct Declaration {
    pub source: String,
    pub name: String,
    pub folder: PathBuf,
    pub file: File,
    /// Each path under `data` that its rules read, with a fault that points at the place.
    pub reads: Vec<(String, Fault)>,
}

impl Loaded {
    pub fn types(&self) -> impl Iterator<Item = (&Declaration, &EventType)> {
        self.declarations
            .iter()
            .filter_map(|at| Some((at, self.catalog.declared(&at.source, &at.name)?)))
    }
}

/// Reads the catalog in `root`, as the environment `env` sees it.
pub fn load(root: &Path, env: Option<&str>) -> Result<Loaded, Vec<Fault>> {
    let settings = read_settings(root, env).map_err(|fault| vec![fault])?;
    let mut faults = Vec::new();
    let partials = read_partials(root, &mut faults);
    let (mut declarations, mut event_types) = (Vec::new(), Vec::new());
    let mut declared = std::collections::HashMap::new();

    for folder in event_folders(root, MAX_DEPTH, &mut faults) {
        let Some((at, event_type)) = event_file::read(&folder, &settings, &partials, &mut faults)
        else {
            continue;
        };
        if let Some(first) =
            declared.insert((at.source.clone(), at.name.clone()), at.file.path.clone())
        {
            let problem = format!("this type is also declared in {}", first.display());
            faults.push(at.file.fault_at(&at.name, problem));
        }
        declarations.push(at);
        event_types.push(event_type);
    }
    if !faults.is_empty() {
        return Err(faults);
    }
    let mut loaded =
        Loaded { catalog: Catalog::new(settings, partials, event_types), declarations };
    loaded.catalog.examples = loaded.examples();
    Ok(loaded)
}

fn read_settings(root: &Path, env: Option<&str>) -> Result<Settings, Fault> {
    let file = File::read(&root.join("tocsin.toml"))?;
    let mut settings: Settings = file.toml()?;
    if let Some((env, source)) = settings.stray_override() {
        let problem = format!("`[env.{env}]` overrides a source `{source}` that is not declared");
        return Err(file.fault_at(&format!("env.{env}"), problem));
    }
    if let Some(env) = env {
        settings.enter(env).map_err(|problem| file.fault(0..0, problem))?;
    }
    for (name, source) in &settings.sources {
        source
            .check()
            .map_err(|problem| file.fault_at(name, format!("source `{name}`: {problem}")))?;
    }
    let providers = settings.email.providers();
    if providers.is_empty()
        || (providers.contains(&EmailProvider::Smtp) && settings.email.smtp.is_none())
    {
        return Err(file.fault_at(
            "providers",
            "`providers` lists ses, smtp or both, and smtp needs `[email.smtp]`",
        ));
    }
    Ok(settings)
}

/// The files in `templates/`, and in the folders directly below it.
fn read_partials(root: &Path, faults: &mut Vec<Fault>) -> Partials {
    let folder = root.join("templates");
    let paths = entries(&folder)
        .into_iter()
        .flat_map(|path| if path.is_dir() { entries(&path) } else { vec![path] });
    let files: Vec<_> = paths
        .filter(|path| path.is_file())
        .filter_map(|path| File::read(&path).map_err(|fault| faults.push(fault)).ok())
        .collect();
    let name = |file: &File| {
        file.path.strip_prefix(&folder).unwrap_or(&file.path).to_string_lossy().replace('\\', "/")
    };
    let partials =
        Partials::new(files.iter().map(|file| (name(file), file.text.to_string())).collect());
    for file in files {
        if let Err(error) = Template::new(Part::Body, file.text.to_string()).check(&partials) {
            faults.push(file.fault(error.range.unwrap_or(0..0), error.problem));
        }
    }
    partials
}

fn event_folders(folder: &Path, depth: usize, faults: &mut Vec<Fault>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in entries(folder) {
        let name = file_name(&path);
        if name == "event.toml" {
            found.push(folder.to_owned());
        } else if path.is_dir() && depth > 0 {
            found.extend(event_folders(&path, depth - 1, faults));
        } else if name.ends_with(".toml") && strsim::jaro(&name.to_lowercase(), "event.toml") > 0.9
        {
            // Passing over it would leave its events to become dead letters.
            let file = File { path: path.clone(), text: "".into() };
            faults.push(file.fault(0..0, "this file is not read; did you mean `event.toml`?"));
        }
    }
    found
}

/// What is in a folder, in order, without hidden entries.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| !file_name(path).starts_with('.'));
    paths.sort();
    paths
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
