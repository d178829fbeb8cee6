//! Decides everything about an input that can be decided without the table.

use std::{borrow::Cow, sync::Arc};

use tocsin_catalog::{
    Catalog, intake,
    intake::{Input, InputPart, Reading},
    routing,
    routing::PlanContext,
};
use tocsin_domain::{
    arrival::Arrival,
    dead_letter::{DeadLetterReason, Refusal},
    event::{Event, EventMeta},
    feedback::Feedback,
    outcome::MAX_HOPS,
    plan::Plan,
    recipient::Recipient,
    tenant::Tenant,
    time::{Clock, Time},
};
use tocsin_store::Result;

use crate::{Resources, dead_letters::Original};

/// One of the things in an input, and what is to become of it.
pub struct ParsedInput<'a> {
    pub verdict: Verdict,
    pub original: Original<'a>,
}

pub enum Verdict {
    Accept(Box<PlannedEvent>),
    /// Counted, and dropped.
    Ignore,
    Feedback(Feedback),
    Refuse(Refusal),
}

/// An event that keeps its contract, with the messages it calls for.
pub struct PlannedEvent {
    /// As it came, which is how it is stored.
    pub(crate) event: Event,
    /// In its newest version, which is how it is rendered.
    pub(crate) current: Event,
    pub plan: Plan,
    pub(crate) version_assumed: bool,
    is_test: bool,
    options: ParseOptions,
}

impl PlannedEvent {
    pub(crate) fn fingerprint(&self) -> String {
        self.event.fingerprint(self.version_assumed)
    }
}

/// How old an event may be.
#[derive(Clone, Copy, PartialEq)]
pub enum Age {
    /// Young enough to be checked for repeats.
    WithinRetention,
    Any,
}

impl Age {
    /// For a replay, which can be forced.
    pub fn any_if(force: bool) -> Age {
        if force { Age::Any } else { Age::WithinRetention }
    }
}

/// What is known of how an input comes to be parsed.
#[derive(Clone, Copy)]
pub struct ParseOptions {
    pub age: Age,
    /// When it first came, if it has been a dead letter since.
    pub arrived: Option<Time>,
    /// Whether it came by a queue that keeps no order.
    pub is_shuffled: bool,
}

impl From<Age> for ParseOptions {
    fn from(age: Age) -> Self {
        ParseOptions { age, arrived: None, is_shuffled: false }
    }
}

pub struct Parser {
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl Parser {
    pub fn new(resources: &Resources) -> Self {
        Parser { catalog: resources.catalog.clone(), clock: resources.clock.clone() }
    }

    pub fn parse<'a>(
        &self,
        body: &'a str,
        arrival: &'a Arrival,
        options: impl Into<ParseOptions>,
    ) -> Vec<ParsedInput<'a>> {
        let options = options.into();
        let parse = |part: InputPart| {
            let (body, arrival) = match part.alone {
                Some((body, arrival)) => (Cow::Owned(body), Cow::Owned(arrival)),
                None => (Cow::Borrowed(body), Cow::Borrowed(arrival)),
            };
            let (event, verdict) = match part.reading {
                Reading::Event(input) => {
                    (Some(input.event.meta.clone()), self.judge(*input, options))
                }
                Reading::Feedback(feedback) => (None, Verdict::Feedback(feedback)),
                Reading::Ping(_) => (None, Verdict::Ignore),
                Reading::Unreadable(refusal) => (None, Verdict::Refuse(refusal)),
            };
            // With no id at all, keeping a redelivery twice is better than merging two inputs.
            let delivery = part.delivery.or_else(|| event.as_ref().map(|event| event.id.clone()));
            let delivery = delivery.unwrap_or_else(|| fastrand::u128(..).to_string());
            ParsedInput { verdict, original: Original { body, arrival, delivery, event } }
        };
        intake::read(body, arrival, &self.catalog).into_iter().map(parse).collect()
    }

    fn judge(&self, input: Input, options: ParseOptions) -> Verdict {
        if self.catalog.ignores(&input.event) {
            return Verdict::Ignore;
        }
        self.plan(input, options)
            .map_or_else(Verdict::Refuse, |event| Verdict::Accept(Box::new(event)))
    }

    fn plan(&self, mut input: Input, options: ParseOptions) -> Result<PlannedEvent, Refusal> {
        let meta = &input.event.meta;
        if meta.hops.is_some_and(|hops| hops > MAX_HOPS) {
            return Err(DeadLetterReason::Loop
                .because(format!("it descends from over {MAX_HOPS} outcomes")));
        }
        let oldest = self.clock.now() - self.catalog.settings.retention();
        if let Some(time) =
            meta.time.or(input.arrival.time).filter(|&t| t < oldest && options.age != Age::Any)
        {
            let problem = format!("it is from {time}, too long ago to be checked for repeats");
            return Err(DeadLetterReason::TooOld.because(problem));
        }
        let checked = self.catalog.check_contract(&mut input)?;
        let plan = routing::plan(checked.event_type, &checked.current, self.context(options))?;
        Ok(PlannedEvent {
            event: input.event,
            current: checked.current,
            plan,
            version_assumed: checked.version_assumed,
            is_test: false,
            options,
        })
    }

    /// Applies the tenant's own choice of channels, if it has one.
    pub(crate) fn fit_to_tenant(
        &self,
        planned: &mut PlannedEvent,
        tenant: &Tenant,
    ) -> Result<(), Refusal> {
        if tenant.channels.is_empty() || planned.is_test {
            return Ok(());
        }
        self.plan_again(
            planned,
            PlanContext { tenant: Some(tenant), ..self.context(planned.options) },
        )
    }

    /// Makes it a new event whose rules all send to `to`, at once.
    pub fn make_test(&self, planned: &mut PlannedEvent, to: &Recipient) -> Result<(), Refusal> {
        planned.event.meta.id = format!("test-{:016x}", fastrand::u64(..));
        planned.current.meta.id = planned.event.meta.id.clone();
        planned.is_test = true;
        self.plan_again(planned, PlanContext { test_to: Some(to), ..self.context(planned.options) })
    }

    fn context(&self, options: ParseOptions) -> PlanContext<'static> {
        let ParseOptions { arrived, is_shuffled, .. } = options;
        PlanContext { now: self.clock.now(), arrived, is_shuffled, tenant: None, test_to: None }
    }

    fn plan_again(&self, planned: &mut PlannedEvent, context: PlanContext) -> Result<(), Refusal> {
        let event_type =
            self.catalog.type_of(planned.meta()).expect("it was parsed with this catalog");
        planned.plan = routing::plan(event_type, &planned.current, context)?;
        Ok(())
    }
}

impl PlannedEvent {
    pub fn meta(&self) -> &EventMeta {
        &self.event.meta
    }
}
