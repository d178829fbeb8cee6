//! A contract is a shape at an address. This checks an event against both.

use tocsin_domain::{
    arrival::Arrival,
    dead_letter::{DeadLetterReason, Refusal},
    event::Event,
    text::{fits, suggestion},
};

use super::{Input, Malformed};
use crate::{Catalog, event_type::EventType};

/// An event that keeps its contract.
pub struct Checked<'a> {
    pub event_type: &'a EventType,
    /// The event named no version, and was taken as the lowest.
    pub version_assumed: bool,
    /// The event as rules and templates see it: brought up to the newest version.
    pub current: Event,
}

impl Catalog {
    /// The source of an input that may not name one: by its address or, without one, the only source
    /// that it could be.
    pub fn source_of<'a>(&'a self, arrival: &'a Arrival, kind: Option<&str>) -> Option<&'a str> {
        fn only<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<&'a str> {
            names.next().filter(|_| names.next().is_none()).map(String::as_str)
        }
        let sources = || self.settings.sources.iter();
        arrival.source.as_deref().or_else(|| {
            let by_address = arrival.via.iter().flat_map(|via| {
                sources()
                    .filter(move |(name, source)| source.is_at(name, via))
                    .map(|(name, _)| name)
            });
            let declares =
                |name: &&String| kind.is_some_and(|kind| self.event_type(name, kind).is_some());
            only(by_address.clone())
                .or_else(|| only(by_address.filter(declares)))
                .or_else(|| {
                    only(sources().filter(|(_, source)| source.direct).map(|(name, _)| name))
                })
                .or_else(|| only(self.settings.sources.keys().filter(declares)))
                .or_else(|| only(self.settings.sources.keys()))
        })
    }

    pub fn is_from_a_source(&self, arrival: &Arrival) -> bool {
        let is_known =
            |via| self.settings.sources.iter().any(|(name, source)| source.is_at(name, via));
        arrival.via.as_ref().is_some_and(is_known)
    }

    /// Whether the event is of a type that its source lists as of no interest.
    pub fn ignores(&self, event: &Event) -> bool {
        let (kind, source) = (&event.meta.kind, &event.meta.source);
        // As among types, an exact name wins, and then the longer pattern.
        let rank = |name: &String| (name == kind, name.len());
        let patterns =
            self.settings.sources.get(source).into_iter().flat_map(|source| &source.ignore);
        let best = patterns.filter(|pattern| fits(pattern, kind)).map(rank).max();
        best.is_some() && best > self.event_type(source, kind).map(|declared| rank(&declared.name))
    }

    /// Finds the event's type and checks the event against it, filling in its version.
    pub fn check_contract(&self, input: &mut Input) -> Result<Checked<'_>, Refusal> {
        let Input { event, arrival, has_tenant } = input;
        if let Some(time) = event.attributes.get("time") {
            return Err(Malformed::Time(time.to_string()).into());
        }
        let event_type = self.find_type(event)?;
        self.check_arrival(&event_type.source, arrival)?;
        if self.settings.require_tenant && !*has_tenant {
            return Err(DeadLetterReason::NoTenant
                .because("it names no tenant, and `require_tenant` is set"));
        }
        event.meta.sensitive = event_type.sensitive;
        event.meta.declared = Some(event_type.name.clone()).filter(|name| *name != event.meta.kind);

        if let Some(version) = event.attributes.get("dataversion") {
            let problem = format!("`dataversion` is {version}, which is not a version number");
            return Err(DeadLetterReason::UnknownVersion.because(problem));
        }
        let lowest = event_type.schemas.keys().next().copied();
        let version_assumed = event.meta.version.is_none() && lowest.is_some();
        event.meta.version = event.meta.version.or(lowest);
        event_type.check_shape(event)?;

        let current = event_type
            .upcast(event.clone())
            .map_err(|why| DeadLetterReason::Schema.because(why))?;
        if current.meta.version != event.meta.version {
            let after = |refusal: Refusal| {
                refusal.reason.because(format!("after its upcast, {}", refusal.detail))
            };
            event_type.check_shape(&current).map_err(after)?;
        }
        Ok(Checked { event_type, version_assumed, current })
    }

    fn find_type(&self, event: &Event) -> Result<&EventType, Refusal> {
        let (kind, source) = (&event.meta.kind, &event.meta.source);
        self.event_type(source, kind).ok_or_else(|| {
            let mut sources = self.settings.sources.keys();
            let is_home = |other: &&String| {
                self.event_type(other, kind).is_some_and(|found| found.name != "*")
            };
            match sources.find(is_home) {
                Some(home) => DeadLetterReason::WrongSource.because(format!(
                    "`{kind}` is declared for source `{home}`, and this one is from `{source}`"
                )),
                None => DeadLetterReason::UnknownType.because(format!(
                    "the catalog has no type `{kind}`{}",
                    suggestion(kind, self.types.keys().map(String::as_str)),
                )),
            }
        })
    }

    fn check_arrival(&self, name: &str, arrival: &Arrival) -> Result<(), Refusal> {
        let (sources, source) = (&self.settings.sources, &self.settings.sources[name]);
        let wrong_address = arrival.via.as_ref().filter(|via| {
            !source.is_at(name, via)
                && (source.has_address_like(via)
                    || sources.iter().any(|(name, other)| other.is_at(name, via)))
        });
        let wrong_source = arrival.source.as_deref().filter(|arrived| *arrived != name);
        match wrong_source
            .or(wrong_address.filter(|_| arrival.source.is_none()).map(|via| via.address()))
        {
            Some(address) => Err(DeadLetterReason::WrongSource
                .because(format!("it belongs to source `{name}`, but arrived from `{address}`"))),
            None => Ok(()),
        }
    }
}

impl EventType {
    fn check_shape(&self, event: &Event) -> Result<(), Refusal> {
        let Some(version) = event.meta.version.filter(|_| !self.schemas.is_empty()) else {
            return Ok(());
        };
        let schema = self.schemas.get(&version).ok_or_else(|| {
            let known: Vec<_> = self.schemas.keys().map(u32::to_string).collect();
            let (name, known) = (&self.name, known.join(", "));
            DeadLetterReason::UnknownVersion
                .because(format!("`{name}` has no version {version}, only {known}"))
        })?;
        schema.check(&event.data).map_err(|problem| DeadLetterReason::Schema.because(problem))
    }
}
