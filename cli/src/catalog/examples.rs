//! Tries each `examples/*.json` against its type's contract, rules and templates.

use std::path::PathBuf;

use tocsin_catalog::{Catalog, Example};
use tocsin_domain::{id::Hash, json::Json, time::Clock};
use tocsin_lambda::SystemClock;

use super::{Declaration, Fault, File, Loaded, entries};

impl Loaded {
    /// Those that can be read.
    pub(super) fn examples(&self) -> Vec<Example> {
        self.example_files()
            .filter_map(|(at, path)| at.example(&File::read(&path).ok()?, &self.catalog).ok())
            .collect()
    }

    /// The example in this file, which must be in a type's `examples/`.
    pub fn example_at(&self, path: &std::path::Path) -> Option<Result<Example, Fault>> {
        let wanted = path.canonicalize().ok()?;
        let (at, path) = self
            .example_files()
            .find(|(_, other)| other.canonicalize().is_ok_and(|other| other == wanted))?;
        Some(File::read(&path).and_then(|file| at.example(&file, &self.catalog)))
    }

    pub fn try_examples(&self) -> Vec<Fault> {
        let try_out = |(at, path): (&Declaration, PathBuf)| {
            let file = File::read(&path)?;
            let example = at.example(&file, &self.catalog)?;
            example
                .preview(&self.catalog, None, SystemClock.now())
                .map(drop)
                .map_err(|problem| file.fault(0..0, problem))
        };
        self.example_files().filter_map(|example| try_out(example).err()).collect()
    }

    fn example_files(&self) -> impl Iterator<Item = (&Declaration, PathBuf)> {
        let is_json =
            |path: &PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        self.declarations.iter().flat_map(move |at| {
            entries(&at.folder.join("examples"))
                .into_iter()
                .filter(is_json)
                .map(move |path| (at, path))
        })
    }
}

impl Declaration {
    /// An example is a message as its publisher sends it, or only the data of the newest version.
    fn example(&self, file: &File, catalog: &Catalog) -> Result<Example, Fault> {
        file.json::<serde::de::IgnoredAny>()?;
        let id = format!("example-{}", Hash::of(&[&self.name, &file.text]).hex(4));
        let name = file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let (source, kind) = (self.source.clone(), self.name.clone());
        let mut example = Example { source, kind, name, id, body: file.text.to_string() };
        let data = Json::parse(&file.text).map_err(|error| file.fault(0..0, error.to_string()))?;
        if data.get("specversion").is_none() && example.inputs(catalog).is_err() {
            let newest =
                catalog.declared(&self.source, &self.name).and_then(|t| t.schemas.keys().last());
            let event = Json::object([
                ("specversion", "1.0".into()),
                ("source", self.source.as_str().into()),
                ("type", self.name.replace('*', "Example").as_str().into()),
                ("dataversion", newest.map_or(Json::Null, |v| Json::Number(v.to_string().into()))),
                ("data", data),
            ]);
            example.body = event.to_string();
        }
        Ok(example)
    }
}
