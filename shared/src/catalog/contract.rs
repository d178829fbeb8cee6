//! A contract is a shape at an address. This checks an event against both.

use super::{Catalog, EventType};
use crate::{
    dead_letter::{Reason, Refusal},
    event::Event,
    intake::{Arrival, Input},
    text::suggestion,
};

pub struct Kept<'a> {
    pub event_type: &'a EventType,
    /// The event named no version, and was taken as the lowest.
    pub version_assumed: bool,
}

impl Catalog {
    /// Finds the event's type and checks the event against it, filling in its version.
    pub fn check_contract(&self, input: &mut Input) -> Result<Kept<'_>, Refusal> {
        let Input { event, arrival } = input;
        let event_type = self.find_type(event)?;
        self.check_arrival(&event_type.source, arrival)?;

        if let Some(version) = event.attributes.get("dataversion") {
            let problem = format!("`dataversion` is {version}, which is not a version number");
            return Err(Reason::UnknownVersion.because(problem));
        }
        let lowest = event_type.schemas.keys().next().copied();
        let version_assumed = event.head.version.is_none() && lowest.is_some();
        event.head.version = event.head.version.or(lowest);
        event_type.check_shape(event)?;
        Ok(Kept { event_type, version_assumed })
    }

    fn find_type(&self, event: &Event) -> Result<&EventType, Refusal> {
        let (kind, source) = (&event.head.kind, &event.head.source);
        self.event_type(source, kind).ok_or_else(|| match self.types.get(kind) {
            Some(declared) => Reason::WrongSource.because(format!(
                "`{kind}` is declared for source `{}`, and this one says `{source}`",
                declared[0].source,
            )),
            None => Reason::UnknownType.because(format!(
                "the catalog has no type `{kind}`{}",
                suggestion(kind, self.types.keys().map(String::as_str)),
            )),
        })
    }

    fn check_arrival(&self, source: &str, arrival: &Arrival) -> Result<(), Refusal> {
        let sources = &self.settings.sources;
        let wrong_topic = arrival.topic.as_ref().filter(|&topic| match &sources[source].topic {
            Some(declared) => declared.arn() != topic,
            None => sources.values().flat_map(|other| &other.topic).any(|t| t.arn() == topic),
        });
        match wrong_topic.or(arrival.source.as_ref().filter(|arrived| *arrived != source)) {
            Some(address) => Err(Reason::WrongSource
                .because(format!("it belongs to source `{source}`, but arrived from `{address}`"))),
            None => Ok(()),
        }
    }
}

impl EventType {
    fn check_shape(&self, event: &Event) -> Result<(), Refusal> {
        let Some(version) = event.head.version.filter(|_| !self.schemas.is_empty()) else {
            return Ok(());
        };
        let schema = self.schemas.get(&version).ok_or_else(|| {
            let known: Vec<_> = self.schemas.keys().map(u32::to_string).collect();
            let (name, known) = (&self.name, known.join(", "));
            Reason::UnknownVersion
                .because(format!("`{name}` has no version {version}, only {known}"))
        })?;
        schema.check(&event.data).map_err(|problem| Reason::Schema.because(problem))
    }
}
