//! Decides everything about an input that can be decided without the table.

use std::borrow::Cow;

use super::{Admission, Pipeline, QueueRecord, Shift};
use crate::{
    catalog::Catalog,
    dead_letter::{Reason, Refusal},
    event::{DEFAULT_TENANT, Event, Head},
    intake::{self, Arrival, Feedback, Input, Reading},
    outcome::MAX_HOPS,
    recipient::Recipient,
    route::{self, Context, Plan},
    store::{Facts, Result},
    tenant::Tenant,
};

/// One of the things in an input, and what is to become of it.
pub struct Piece<'a> {
    pub verdict: Verdict,
    pub original: Original<'a>,
}

/// What a dead letter would keep.
pub struct Original<'a> {
    pub body: Cow<'a, str>,
    pub arrival: Cow<'a, Arrival>,
    /// Tells this delivery from another with the same body, and is the same for a redelivery.
    pub delivery: String,
    /// What could be read of its event.
    pub event: Option<Head>,
}

impl<'a> Original<'a> {
    pub(super) fn unread(record: &'a QueueRecord) -> Self {
        let (body, arrival) = (Cow::Borrowed(record.body.as_str()), Cow::Borrowed(&record.arrival));
        Original { body, arrival, delivery: record.id.clone(), event: None }
    }
}

pub enum Verdict {
    Take(Box<Examined>),
    /// Counted, and dropped.
    Ignore,
    Heed(Feedback),
    Refuse(Refusal),
}

/// An event that keeps its contract, with the messages it calls for.
pub struct Examined {
    /// As it came, which is how it is stored.
    pub(super) event: Event,
    /// In its newest version, which is how it is rendered.
    pub(super) current: Event,
    pub plan: Plan,
    pub(super) version_assumed: bool,
    pub(super) is_test: bool,
}

impl Examined {
    pub fn head(&self) -> &Head {
        &self.event.head
    }

    pub(super) fn fingerprint(&self) -> String {
        self.event.fingerprint(self.version_assumed)
    }

    /// Applies the tenant's own choice of channels, if it has one.
    pub(super) fn fit_to(&mut self, tenant: &Tenant, pipeline: &Pipeline) -> Result<(), Refusal> {
        if tenant.channels.is_empty() || self.is_test {
            return Ok(());
        }
        let context = Context { now: pipeline.now(), tenant: Some(tenant), test_to: None };
        self.plan_again(&pipeline.catalog, context)
    }

    fn plan_again(&mut self, catalog: &Catalog, context: Context) -> Result<(), Refusal> {
        let event_type =
            catalog.type_of(&self.event.head).expect("it was examined with this catalog");
        self.plan = route::plan(event_type, &self.current, context)?;
        Ok(())
    }

    /// Makes it a new event whose rules all send to `to`, at once.
    pub fn into_test(mut self, pipeline: &Pipeline, to: &Recipient) -> Result<Self, Refusal> {
        let id = format!("test-{:016x}", fastrand::u64(..));
        (self.event.head.id, self.current.head.id, self.is_test) = (id.clone(), id, true);
        self.plan_again(
            &pipeline.catalog,
            Context { now: pipeline.now(), tenant: None, test_to: Some(to) },
        )?;
        Ok(self)
    }
}

impl Pipeline {
    pub fn examine<'a>(
        &self,
        body: &'a str,
        arrival: &'a Arrival,
        allow_old: bool,
    ) -> Vec<Piece<'a>> {
        let piece = |part: intake::Part| {
            let (body, arrival) = match part.alone {
                Some((body, arrival)) => (Cow::Owned(body), Cow::Owned(arrival)),
                None => (Cow::Borrowed(body), Cow::Borrowed(arrival)),
            };
            let (event, verdict) = match part.reading {
                Reading::Event(input) => {
                    (Some(input.event.head.clone()), self.judge(*input, allow_old))
                }
                Reading::Feedback(feedback) => (None, Verdict::Heed(feedback)),
                Reading::Ping(_) => (None, Verdict::Ignore),
                Reading::Unreadable(refusal) => (None, Verdict::Refuse(refusal)),
            };
            // With no id at all, keeping a redelivery twice is better than merging two inputs.
            let delivery = part.delivery.or_else(|| event.as_ref().map(|event| event.id.clone()));
            let delivery = delivery.unwrap_or_else(|| fastrand::u128(..).to_string());
            Piece { verdict, original: Original { body, arrival, delivery, event } }
        };
        intake::read(body, arrival, &self.catalog).into_iter().map(piece).collect()
    }

    fn judge(&self, input: Input, allow_old: bool) -> Verdict {
        if self.catalog.ignores(&input.event) {
            return Verdict::Ignore;
        }
        self.plan(input, allow_old)
            .map_or_else(Verdict::Refuse, |event| Verdict::Take(Box::new(event)))
    }

    fn plan(&self, mut input: Input, allow_old: bool) -> Result<Examined, Refusal> {
        let head = &input.event.head;
        if head.hops.is_some_and(|hops| hops > MAX_HOPS) {
            return Err(Reason::Loop.because(format!("it descends from over {MAX_HOPS} outcomes")));
        }
        let oldest = self.now() - self.catalog.settings.retention();
        if let Some(time) = head.time.or(input.arrival.time).filter(|&t| t < oldest && !allow_old) {
            let problem = format!("it is from {time}, too long ago to be checked for repeats");
            return Err(Reason::TooOld.because(problem));
        }
        let kept = self.catalog.check_contract(&mut input)?;
        let plan = route::plan(
            kept.event_type,
            &kept.current,
            Context { now: self.now(), ..Context::default() },
        )?;
        Ok(Examined {
            event: input.event,
            current: kept.current,
            plan,
            version_assumed: kept.version_assumed,
            is_test: false,
        })
    }

    /// Carries out a verdict, short of keeping what is refused.
    pub async fn take(
        &self,
        verdict: Verdict,
        original: &Original<'_>,
        shift: Option<&Shift<'_>>,
    ) -> Result<Admission> {
        match verdict {
            Verdict::Take(examined) => self.admit(*examined, shift).await,
            Verdict::Refuse(refusal) => Ok(Admission::Refused(refusal)),
            Verdict::Heed(feedback) => self.heed(&feedback).await.map(|()| Admission::Ignored),
            Verdict::Ignore => {
                let tenant = original
                    .event
                    .as_ref()
                    .map(|event| &event.tenant)
                    .or(original.arrival.tenant.as_ref());
                let at = original.arrival.time.unwrap_or(self.now());
                let mut facts = Facts::default();
                facts.add_ignored(
                    at,
                    tenant.map_or(DEFAULT_TENANT, String::as_str),
                    &original.delivery,
                );
                self.table.report_facts(facts).await.map(|()| Admission::Ignored)
            }
        }
    }

    /// Carries out a verdict, and keeps what is refused as a dead letter.
    pub async fn take_or_bury(
        &self,
        piece: Piece<'_>,
        shift: Option<&Shift<'_>>,
    ) -> Result<Admission> {
        let admission = self.take(piece.verdict, &piece.original, shift).await?;
        if let Admission::Refused(refusal) = &admission {
            self.bury(&piece.original, refusal.clone()).await?;
        }
        // An attempt may be relying on this queue message, from before the catalog changed.
        if let (Admission::Refused(_) | Admission::Ignored, Some(event), Some(_)) =
            (&admission, &piece.original.event, shift)
        {
            self.watch(event).await?;
        }
        Ok(admission)
    }
}
