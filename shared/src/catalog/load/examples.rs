//! Tries each `examples/*.json` against its type's contract, rules and templates.

use std::path::PathBuf;

use super::{Declaration, Loaded, entries};
use crate::{
    catalog::{Catalog, Fault, File},
    id::Digest,
    intake::{self, Arrival, Input, Reading},
    json::Json,
    recipient::{Audience, Recipient},
    route,
    template::Scope,
    text::name_of,
};

/// An example as it would be published.
pub struct Example {
    pub source: String,
    /// For an event that has none.
    pub id: String,
    pub body: String,
}

impl Loaded {
    /// Those that can be read.
    pub fn examples(&self) -> Vec<Example> {
        self.example_files()
            .filter_map(|(at, path)| at.example(&File::read(&path).ok()?, &self.catalog).ok())
            .collect()
    }

    pub fn try_examples(&self) -> Vec<Fault> {
        let try_out = |(at, path): (&Declaration, PathBuf)| {
            let file = File::read(&path)?;
            let example = at.example(&file, &self.catalog)?;
            example.run(&self.catalog).map_err(|problem| file.fault(0..0, problem))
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
        let id = format!("example-{}", Digest::of(&[&self.name, &file.text]).hex(4));
        let mut example = Example { source: self.source.clone(), id, body: file.text.to_string() };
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

impl Example {
    pub fn inputs(&self, catalog: &Catalog) -> Result<Vec<Input>, String> {
        let (id, source) = (Some(self.id.clone()), Some(self.source.clone()));
        let parts =
            intake::read(&self.body, &Arrival { id, source, ..Arrival::default() }, catalog);
        let input = |part: intake::Part| match part.reading {
            Reading::Event(input) => Ok(*input),
            Reading::Ping(what) => Err(format!("it is no event, but {what}")),
            Reading::Unreadable(refusal) => Err(refusal.detail),
        };
        parts.into_iter().map(input).collect()
    }

    /// Renders every rule on every channel, whether or not the example gives it anyone to reach.
    fn run(&self, catalog: &Catalog) -> Result<(), String> {
        for mut input in self.inputs(catalog)? {
            let kept = catalog.check_contract(&mut input).map_err(|refusal| refusal.detail)?;
            let plan =
                route::plan(kept.event_type, &kept.current).map_err(|refusal| refusal.detail)?;
            for rule in &kept.event_type.rules {
                let scope = Scope::of(&kept.current);
                if rule.when.as_ref().is_some_and(|when| when.holds(&scope) != Ok(true)) {
                    continue;
                }
                let reached = plan.intents.iter().filter(|intent| intent.rule == rule.name);
                let inline = reached.filter_map(|intent| match &intent.to {
                    Audience::Inline(recipient) => Some((**recipient).clone()),
                    Audience::Stored(_) => None,
                });
                for recipient in inline.chain([stand_in()]) {
                    let scope = Scope::of(&kept.current).with_recipient(&recipient);
                    for &channel in &rule.channels {
                        let failed = |problem| {
                            format!("rule `{}`, {}: {problem}", rule.name, name_of(channel))
                        };
                        rule.wording.render(channel, &scope).map_err(failed)?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Takes the place of a stored recipient, with every field filled in.
fn stand_in() -> Recipient {
    let text = |text: &str| Some(text.to_owned());
    Recipient {
        id: text("example"),
        name: text("Example"),
        email: text("someone@example.com"),
        phone: text("+15555550100"),
        webhook_url: text("https://example.com/hook"),
        locale: text("en"),
        time_zone: text("UTC"),
        quiet_hours: None,
    }
}
