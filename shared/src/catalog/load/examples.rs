//! Tries each `examples/*.json` against its type's contract, rules and templates.

use std::path::{Path, PathBuf};

use super::{Loaded, entries};
use crate::{
    catalog::{Catalog, EventType, Fault, fault::File},
    id::Digest,
    intake::{self, Arrival},
    json::{Fields, Json},
    recipient::{Audience, Recipient},
    route,
    template::Scope,
    text::name_of,
};

pub(super) struct Example {
    path: PathBuf,
    source: String,
    kind: String,
}

pub(super) fn find(folder: &Path, event_type: &EventType) -> Vec<Example> {
    let mut paths = entries(&folder.join("examples"));
    paths.retain(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")));
    let (source, kind) = (&event_type.source, &event_type.name);
    paths
        .into_iter()
        .map(|path| Example { path, source: source.clone(), kind: kind.clone() })
        .collect()
}

impl Loaded {
    /// Each example that can be read, as a CloudEvent, with an id for it if it has none.
    pub fn example_events(&self) -> Vec<(String, String)> {
        let read = |example: &Example| {
            let event = example.as_event(&File::read(&example.path).ok()?.text).ok()?;
            Some((format!("example-{}", Digest::of(&[&event]).hex(4)), event))
        };
        self.examples.iter().filter_map(read).collect()
    }

    pub fn try_examples(&self) -> Vec<Fault> {
        self.examples.iter().filter_map(|example| example.try_out(&self.catalog).err()).collect()
    }
}

impl Example {
    fn try_out(&self, catalog: &Catalog) -> Result<(), Fault> {
        let file = File::read(&self.path)?;
        file.json::<serde::de::IgnoredAny>()?;
        self.run(catalog, &file.text).map_err(|problem| file.fault(0..0, problem))
    }

    fn run(&self, catalog: &Catalog, text: &str) -> Result<(), String> {
        let arrival = Arrival { id: Some("example".to_owned()), ..Arrival::default() };
        let mut input = intake::read(&self.as_event(text)?, &arrival).map_err(|r| r.detail)?;
        let kept = catalog.check_contract(&mut input).map_err(|refusal| refusal.detail)?;
        let event = &input.event;
        let stand_in = stand_in();
        for intent in route::plan(kept.event_type, event).map_err(|r| r.detail)?.intents {
            let recipient = match &intent.to {
                Audience::Inline(recipient) => recipient,
                Audience::Stored(_) => &stand_in,
            };
            let rule = kept.event_type.rules.iter().find(|rule| rule.name == intent.rule);
            let wording = &rule.expect("planned from these rules").wording;
            let scope = Scope { event, recipient: Some(recipient) };
            wording.render(intent.channel, &scope).map_err(|problem| {
                format!("rule `{}`, {}: {problem}", intent.rule, name_of(intent.channel))
            })?;
        }
        Ok(())
    }

    /// An example is a whole CloudEvent, or only its data.
    fn as_event(&self, text: &str) -> Result<String, String> {
        let json = Json::parse(text).map_err(|error| error.to_string())?;
        if json.get("specversion").is_some() {
            return Ok(text.to_owned());
        }
        let fields = [
            ("source".to_owned(), self.source.as_str().into()),
            ("type".to_owned(), self.kind.as_str().into()),
            ("data".to_owned(), json),
        ];
        Ok(Json::from(Fields::from(fields)).to_string())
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
