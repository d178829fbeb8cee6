//! A message on its way through the checks, and what can come of that.

use std::sync::Arc;

use jiff::tz::TimeZone;
use tocsin_catalog::render::Links;
use tocsin_domain::{
    address::Address,
    content::Content,
    event::Event,
    message::{DeliveryOptions, Explanation, Message, Reason, Status},
    preferences::Suppression,
    provider::{Delivery, Provider},
    recipient::{Recipient, UnknownZone, zone_named},
    record::Record,
    tenant::Tenant,
    time::{Clock, HOUR, SECOND, Time},
};
use tocsin_store::{Lane, StoreError, Stored, Write};

use super::SharedBreaker;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Usual,
    /// An operator asked for this attempt, so it does not wait for a delay, a pause, quiet hours, a
    /// breaker or a rate limit.
    Operator,
}

pub(crate) struct Candidate<'a> {
    pub(super) record: &'a mut Stored<Record>,
    pub(super) event: &'a Event,
    pub(super) mode: Mode,
    pub(super) is_dry_run: bool,
    clock: &'a dyn Clock,
    // The rest is what checks have found, for later checks and for the attempt.
    /// When it would have gone, had nothing held it back. Unknown in an operator's attempt.
    pub(super) turn: Option<Time>,
    pub(super) person: Option<Arc<Person>>,
    pub(super) to: Option<Address>,
    /// What the suppression list has for that address, if it has been read already.
    pub(super) suppression: Option<Option<Stored<Suppression>>>,
    /// Counts it against its throttle. Committed with whatever is next recorded about the message.
    pub(super) count: Option<Write>,
    pub(super) gives_way: bool,
    pub(super) credential: Option<Arc<String>>,
    pub(super) links: Option<Links>,
    pub content: Option<Content>,
    pub(super) lane: Option<Stored<Lane>>,
    pub(super) probed_suppression: Option<Suppression>,
    pub(super) writes: Vec<Write>,
    pub(super) delivery: Option<Delivery>,
    pub(super) route: Option<Route>,
}

/// Whom a message goes to.
pub(super) struct Person {
    pub tenant: Arc<Tenant>,
    pub recipient: Recipient,
}

pub(crate) struct Route {
    pub provider: Arc<dyn Provider>,
    pub breaker: Arc<SharedBreaker>,
}

pub(crate) struct ReadyToSend {
    pub delivery: Delivery,
    /// `None` on a channel that needs no provider.
    pub route: Option<Route>,
    /// Must be committed with the start of the attempt.
    pub writes: Vec<Write>,
    /// Whether a failure of this attempt ends the message, and leaves the rest to a fallback.
    pub gives_way: bool,
    /// The entry that says the endpoint is gone, which an operator is putting to the test.
    pub probed_suppression: Option<Suppression>,
}

impl<'a> Candidate<'a> {
    pub fn new(
        record: &'a mut Stored<Record>,
        event: &'a Event,
        mode: Mode,
        clock: &'a dyn Clock,
    ) -> Self {
        Candidate {
            record,
            event,
            mode,
            clock,
            is_dry_run: false,
            turn: None,
            person: None,
            to: None,
            suppression: None,
            count: None,
            gives_way: false,
            credential: None,
            links: None,
            content: None,
            lane: None,
            probed_suppression: None,
            writes: Vec::new(),
            delivery: None,
            route: None,
        }
    }

    /// Nothing is written or used up for it.
    pub fn for_dry_run(self) -> Self {
        Candidate { is_dry_run: true, ..self }
    }

    /// For one that must wait: what is to be committed with that.
    pub fn into_count(self) -> Option<Write> {
        self.count
    }

    /// For one that has passed every check.
    pub fn into_ready(self) -> ReadyToSend {
        ReadyToSend {
            delivery: self.delivery.expect("the last check makes it"),
            route: self.route,
            writes: self.writes.into_iter().chain(self.count).collect(),
            gives_way: self.gives_way,
            probed_suppression: self.probed_suppression,
        }
    }

    pub(super) fn now(&self) -> Time {
        self.clock.now()
    }

    pub(super) fn message(&self) -> &Message {
        self.record.message()
    }

    pub(super) fn may_wait(&self) -> bool {
        self.mode != Mode::Operator
    }

    pub(super) fn person(&self) -> &Person {
        self.person.as_ref().expect("an earlier check finds the recipient")
    }

    pub(super) fn to(&self) -> &Address {
        self.to.as_ref().expect("an earlier check finds the address")
    }

    pub(super) fn options_mut(&mut self) -> &mut DeliveryOptions {
        &mut self.record.message_mut().spec.options
    }

    /// Another message, about the same person or the same event.
    pub(super) fn other<'b>(
        &self,
        record: &'b mut Stored<Record>,
        event: &'b Event,
    ) -> Candidate<'b>
    where
        'a: 'b,
    {
        Candidate::new(record, event, Mode::Usual, self.clock).for_dry_run()
    }

    /// For a message that expects to be woken, in case it is not: ever less often.
    pub(super) fn look_again(&self, reason: Reason) -> Time {
        let now = self.clock.now();
        let since = self.message().waiting_since(&[reason]).unwrap_or(now);
        now + (now.since(since) / 2).clamp(SECOND * 30, HOUR)
    }
}

/// Why there is no attempt now.
pub(crate) enum Blocked {
    Wait(Explanation, Time),
    /// Wait for a provider that takes nothing, until at least this time.
    Hold(Explanation, Time),
    End(Status, Explanation),
    /// Someone else has written the record, which is now like this.
    Lost(Option<Box<Stored<Record>>>),
    Broken(StoreError),
}

impl From<StoreError> for Blocked {
    fn from(error: StoreError) -> Blocked {
        Blocked::Broken(error)
    }
}

impl Blocked {
    pub fn fail(reason: Reason, detail: impl ToString) -> Blocked {
        Blocked::End(Status::Failed, reason.because(detail))
    }

    pub fn skip(reason: Reason, detail: impl ToString) -> Blocked {
        Blocked::End(Status::Skipped, reason.because(detail))
    }
}

impl Person {
    pub fn zone(&self) -> Result<TimeZone, UnknownZone> {
        zone_named(self.recipient.time_zone.as_deref().or(self.tenant.time_zone.as_deref()))
    }
}
