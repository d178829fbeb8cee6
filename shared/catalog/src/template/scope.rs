//! What templates and expressions can see.

use std::{collections::BTreeMap, sync::Arc};

use minijinja::Value;
use tocsin_domain::{event::Event, json::Json, recipient::Recipient};

use super::{Style, value::value_of};

/// The files in a catalog's `templates/`, by path, for `extends`, `include` and `import`.
pub type Partials = Arc<BTreeMap<String, String>>;

#[derive(Clone, Default)]
pub struct TemplateScope<'a> {
    pub(super) event: Option<&'a Event>,
    pub(super) more: Vec<(&'static str, Json)>,
    pub(super) markup: Option<(&'static str, String)>,
    pub partials: Option<&'a Partials>,
    pub style: Style,
}

impl<'a> TemplateScope<'a> {
    /// With `data` and `event`.
    pub fn of(event: &'a Event) -> Self {
        TemplateScope { event: Some(event), ..TemplateScope::default() }
            .with("data", event.data.clone())
    }

    pub fn with(mut self, name: &'static str, value: Json) -> Self {
        self.more.push((name, value));
        self
    }

    pub fn with_recipient(self, recipient: &Recipient) -> Self {
        let json = serde_json::to_string(recipient).and_then(|text| Json::parse(&text));
        self.with("recipient", json.expect("plain data"))
    }

    /// HTML that Tocsin made, which is not escaped again.
    pub(super) fn with_markup(self, name: &'static str, html: &str) -> Self {
        TemplateScope { markup: Some((name, html.to_owned())), ..self }
    }

    /// The event or, for a digest, the batch of them.
    pub fn webhook_body(&self) -> String {
        let digest =
            self.more.iter().find(|(name, _)| *name == "events").map(|(_, events)| events.clone());
        digest.or(self.event.map(Event::to_json)).unwrap_or(Json::Null).to_string()
    }

    pub(super) fn variables(&self, source: &str) -> Value {
        let is_wanted =
            source.contains("event") || self.partials.is_some_and(|partials| !partials.is_empty());
        let event = self.event.filter(|_| is_wanted).map(|event| ("event", event.to_json()));
        let variables = self
            .more
            .iter()
            .chain(&event)
            .map(|(name, json)| (*name, value_of(json, || (*name).into())));
        let markup = self.markup.clone().map(|(name, html)| (name, Value::from_safe_string(html)));
        Value::from_pairs(variables.chain(markup))
    }
}
