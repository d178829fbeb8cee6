//! Tries each `examples/*.json` against its type's contract, rules and templates.

use std::path::PathBuf;

use super::{Declaration, Loaded, entries};
use crate::{
    catalog::{Catalog, Content, Fault, File, Rule},
    channel::Channel,
    clock::{Clock, SystemClock},
    compose::{Letter, Links},
    event::DEFAULT_TENANT,
    id::Digest,
    intake::{self, Arrival, Input, Reading},
    json::Json,
    recipient::{Audience, Recipient},
    route::{self, Context},
    template::Scope,
    tenant::Tenant,
    text::name_of,
};

/// An example as it would be published.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Example {
    pub source: String,
    pub kind: String,
    /// Its file's.
    pub name: String,
    /// For an event that has none.
    pub id: String,
    pub body: String,
}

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
                .preview(&self.catalog, None)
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
        let id = format!("example-{}", Digest::of(&[&self.name, &file.text]).hex(4));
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

impl Example {
    pub fn inputs(&self, catalog: &Catalog) -> Result<Vec<Input>, String> {
        let (id, source) = (Some(self.id.clone()), Some(self.source.clone()));
        let parts = intake::read(
            &self.body,
            &Arrival { id, source, tenant: Some(DEFAULT_TENANT.to_owned()), ..Arrival::default() },
            catalog,
        );
        let input = |part: intake::Part| match part.reading {
            Reading::Event(input) => Ok(*input),
            Reading::Ping(_) | Reading::Feedback(_) => Err("it is not an event".to_owned()),
            Reading::Unreadable(refusal) => Err(refusal.detail),
        };
        parts.into_iter().map(input).collect()
    }

    /// Renders each rule that applies, on each of its channels, for its inline recipient or else a
    /// stand-in: in `locale`, or else in every locale that the rule has.
    pub fn preview(&self, catalog: &Catalog, locale: Option<&str>) -> Result<Vec<Preview>, String> {
        let mut previews = Vec::new();
        for mut input in self.inputs(catalog)? {
            let kept = catalog.check_contract(&mut input).map_err(|refusal| refusal.detail)?;
            let (event, tenant) = (&kept.current, &Tenant::default());
            let context = Context { now: SystemClock.now(), ..Context::default() };
            let plan =
                route::plan(kept.event_type, event, context).map_err(|refusal| refusal.detail)?;
            let applies = |rule: &&Rule| {
                rule.when.as_ref().is_none_or(|when| when.holds(&Scope::of(event)) == Ok(true))
            };
            for rule in kept.event_type.rules.iter().filter(applies) {
                let inline = plan.intents().find_map(|intent| match &intent.to {
                    Audience::Inline(recipient) if intent.rule == rule.name => {
                        Some((**recipient).clone())
                    }
                    _ => None,
                });
                let mut locales = vec![locale];
                locales.extend(
                    rule.wording.locales().into_iter().filter(|_| locale.is_none()).map(Some),
                );
                let is_optional = rule
                    .category
                    .as_ref()
                    .is_some_and(|name| !catalog.settings.categories[name].mandatory);
                let links = is_optional.then(|| Links::new("https://example.com", "example"));
                let events = rule.digest.as_ref().map(|_| vec![event.clone(); 2]);

                for locale in locales {
                    let recipient = Recipient {
                        locale: locale.map(str::to_owned),
                        ..inline.clone().unwrap_or_else(stand_in)
                    };
                    let letter = Letter {
                        event,
                        events: events.as_deref(),
                        recipient: &recipient,
                        tenant,
                        links: links.as_ref(),
                    };
                    for channel in rule.all_channels().collect::<indexmap::IndexSet<_>>() {
                        let place = [Some(name_of(channel).as_str()), locale]
                            .into_iter()
                            .flatten()
                            .collect::<Vec<_>>()
                            .join(", ");
                        let content = catalog.compose(&rule.wording, channel, &letter);
                        let content = content.map_err(|problem| {
                            format!("rule `{}`, {place}: {problem}", rule.name)
                        })?;
                        previews.push(Preview {
                            rule: rule.name.clone(),
                            channel,
                            locale: recipient.locale.clone(),
                            content,
                        });
                    }
                }
            }
        }
        Ok(previews)
    }
}

#[derive(serde::Serialize)]
pub struct Preview {
    pub rule: String,
    pub channel: Channel,
    pub locale: Option<String>,
    #[serde(flatten)]
    pub content: Content,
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
        ..Recipient::default()
    }
}
