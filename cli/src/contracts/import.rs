//! Works out the catalog files for what an AsyncAPI document or some sample events describe.
//! Nothing that exists is changed; `tocsin.toml` is only added to.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde_json::{Value, json};
use tocsin_catalog::{intake, intake::Reading};
use tocsin_domain::arrival::{Arrival, Via};

use super::{Estate, estate::read_document, shape};
use crate::catalog::{Fault, File, Loaded};

#[derive(Default)]
pub struct Import {
    /// To be added at the end of `tocsin.toml`.
    pub settings: String,
    pub files: Vec<(PathBuf, String)>,
    /// What was left alone, and why.
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Found {
    /// A line for the source's table.
    address: Option<String>,
    /// By version: a schema, or samples of data.
    versions: IndexMap<u32, (Option<Value>, Vec<Value>)>,
    example: Option<String>,
}

/// By source and type.
type Finds = IndexMap<(String, String), Found>;

/// `source` names the source of everything, in place of the names that the files suggest.
pub fn import(
    root: &Path,
    loaded: &Loaded,
    paths: &[PathBuf],
    source: Option<&str>,
) -> Result<Import, Fault> {
    let mut finds = Finds::new();
    for path in paths {
        let file = File::read(path)?;
        let document = read_document(&file)?;
        if document.get("asyncapi").is_some() || document.get("publishes").is_some() {
            find_published(path, loaded, source, &mut finds)?;
        } else {
            find_samples(&file, loaded, source, &mut finds)?;
        }
    }

    let mut import = Import::default();
    let mut sources: BTreeSet<_> = loaded.catalog.settings.sources.keys().cloned().collect();
    for ((source, kind), found) in finds {
        if sources.insert(source.clone()) {
            let is_bare =
                source.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            let key = if is_bare { source.clone() } else { json!(source).to_string() };
            import.settings +=
                &format!("\n[sources.{key}]\n{}", found.address.as_deref().unwrap_or_default());
        }
        import.add_type(root, loaded, &source, &kind, found);
    }
    Ok(import)
}

impl Import {
    fn add_type(&mut self, root: &Path, loaded: &Loaded, source: &str, kind: &str, found: Found) {
        let existing = loaded.types().find(|(at, _)| at.source == source && at.name == kind);
        let folder = existing
            .map_or_else(|| self.free_folder(root, source, kind), |(at, _)| at.folder.clone());
        if existing.is_none() {
            let text = format!("type = {}\nsource = {}\n", json!(kind), json!(source));
            self.files.push((folder.join("event.toml"), text));
            self.files
                .extend(found.example.map(|text| (folder.join("examples/imported.json"), text)));
        }
        for (version, (schema, samples)) in found.versions {
            let inferred =
                || (!samples.is_empty()).then(|| shape::infer(&samples.iter().collect::<Vec<_>>()));
            let path = folder.join(format!("v{version}.schema.json"));
            match (
                schema.clone().or_else(inferred),
                existing.and_then(|(_, known)| known.schemas.get(&version)),
            ) {
                (Some(new), None) => self.files.push((path, format!("{new:#}\n"))),
                (Some(new), Some(known)) if schema.is_some() && new != known.document => {
                    self.notes
                        .push(format!("kept {}, which differs from the document", path.display()));
                }
                _ => {}
            }
        }
    }

    fn free_folder(&self, root: &Path, source: &str, kind: &str) -> PathBuf {
        let is_free = |folder: &PathBuf| {
            !folder.exists() && !self.files.iter().any(|(path, _)| path.starts_with(folder))
        };
        let numbered = (2..).map(|number| format!("{}-{number}", slug(kind)));
        let names = [slug(kind), slug(&format!("{source} {kind}"))].into_iter().chain(numbered);
        names.map(|name| root.join(name)).find(is_free).expect("the numbers do not end")
    }
}

/// `OrderShipped` and `order.shipped` become `order-shipped`.
fn slug(name: &str) -> String {
    let mut spaced = String::new();
    for c in name.chars().take(80) {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    let words: Vec<_> = spaced.split_whitespace().collect();
    if words.is_empty() { "event".to_owned() } else { words.join("-").to_lowercase() }
}

/// The source that has this address already, or else a name for one.
fn source_at(loaded: &Loaded, address: &str) -> String {
    let known = loaded
        .catalog
        .settings
        .sources
        .iter()
        .find(|(_, source)| source.addresses().contains(&address));
    let short = address.rsplit(':').next().filter(|_| address.starts_with("arn:"));
    known.map_or(short.unwrap_or(address), |(name, _)| name).to_owned()
}

fn address_line(address: &str, is_exchange: bool) -> Option<String> {
    let key = match address.split(':').nth(2).filter(|_| address.starts_with("arn:")) {
        Some("sns") => "topic",
        Some("events") => "bus",
        _ => is_exchange.then_some("exchange")?,
    };
    Some(format!("{key} = {}\n", json!(address)))
}

fn find_published(
    path: &Path,
    loaded: &Loaded,
    source: Option<&str>,
    finds: &mut Finds,
) -> Result<(), Fault> {
    let mut estate = Estate::default();
    estate.add(path)?;
    for edge in estate.publishes {
        let source = source.map_or_else(|| source_at(loaded, &edge.address), str::to_owned);
        let newest = loaded
            .catalog
            .declared(&source, &edge.event)
            .and_then(|known| known.schemas.keys().last());
        let version = newest.copied().unwrap_or(1);
        let found = finds.entry((source, edge.event)).or_default();
        found.address = address_line(&edge.address, edge.is_exchange);
        found.versions.entry(version).or_default().0 = edge.schema;
    }
    Ok(())
}

fn find_samples(
    file: &File,
    loaded: &Loaded,
    source: Option<&str>,
    finds: &mut Finds,
) -> Result<(), Fault> {
    // A sample's source is usually not in the catalog yet, so intake is not asked to find it.
    const UNNAMED: &str = "?";
    let (id, named) = (Some("sample".to_owned()), Some(source.unwrap_or(UNNAMED).to_owned()));
    for part in intake::read(
        &file.text,
        &Arrival { id, source: named, ..Arrival::default() },
        &loaded.catalog,
    ) {
        let input = match part.reading {
            Reading::Event(input) => input,
            Reading::Ping(_) | Reading::Feedback(_) => continue,
            Reading::Unreadable(refusal) => return Err(file.fault(0..0, refusal.detail)),
        };
        let (meta, via) = (&input.event.meta, input.arrival.via.as_ref());
        let source = Some(meta.source.clone()).filter(|source| source != UNNAMED);
        let source = source.or_else(|| Some(source_at(loaded, via?.address())));
        let source = source.ok_or_else(|| {
            file.fault(0..0, "the sample does not show its source; pass --source")
        })?;
        let found = finds.entry((source, meta.kind.clone())).or_default();
        found.address = via.and_then(|via| match via {
            Via::Bus(from) => Some(format!("bus = \"default\"\nbus_sources = [{}]\n", json!(from))),
            other => address_line(other.address(), matches!(other, Via::Exchange(_))),
        });
        let data = serde_json::from_str(&input.event.data.to_string());
        found.versions.entry(meta.version.unwrap_or(1)).or_default().1.extend(data);
        if part.alone.is_none() {
            found.example.get_or_insert_with(|| file.text.to_string());
        }
    }
    Ok(())
}
