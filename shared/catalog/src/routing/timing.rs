//! Works out when a rule's messages for one event may go, and when they expire.

use jiff::{civil::DateTime, tz::TimeZone};
use tocsin_domain::{
    calendar::instant,
    message::{ORDER_GRACE, Timing},
    time::{DAY, Time},
};

use super::{Planner, error::RuleError, text_of};
use crate::event_type::Rule;

pub(super) struct Times {
    /// When any delay ends, with a local time read as UTC.
    pub opens: Time,
    /// If this is set, the other two wait until the recipient's zone is known.
    pub local: Option<Timing>,
    pub not_before: Option<Time>,
    pub expires: Option<Time>,
}

#[derive(Clone, Copy)]
enum SendAt {
    Instant(Time),
    Local(DateTime),
}

pub(super) fn times(rule: &Rule, planner: &Planner) -> Result<Times, RuleError> {
    let Planner { context, scope, .. } = planner;
    let now = context.now;
    let delay = rule.delay.unwrap_or_default();
    let send_at = rule.send_at.as_ref().map(|at| read_send_at(&text_of(at, scope)?)).transpose()?;

    let mut timing = Timing {
        earliest: context.arrived(),
        local: None,
        digest: rule.digest.as_ref().map(|digest| digest.closing.clone()),
    };
    // What the rule itself asks for, even if that has passed.
    let mut start = None;
    match send_at {
        Some(SendAt::Instant(at)) => start = Some(at + delay),
        Some(SendAt::Local(at)) => timing.local = Some((at, delay)),
        None => start = rule.delay.map(|delay| (context.arrived() + delay).max(now)),
    }
    let delay_ends = start.filter(|_| send_at.is_some()).unwrap_or(context.arrived() + delay);
    if timing.local.is_none() {
        timing.earliest = timing.earliest.max(delay_ends);
    }
    if timing.digest.is_some() {
        // Events that are replayed together should go out together.
        timing.earliest = timing.earliest.max(now);
    } else if context.is_shuffled && planner.plan.order.is_some() {
        timing.earliest = timing.earliest.max(context.arrived() + ORDER_GRACE);
    }

    let window = timing.in_zone(&TimeZone::UTC);
    let is_off_calendar = timing.local.is_some_and(|(at, _)| instant(at, &TimeZone::UTC).is_none());
    if is_off_calendar || (send_at.is_some() && window.opens > now + DAY * 3660 + delay) {
        return Err(RuleError::TooFarAhead);
    }
    if timing.depends_on_zone() {
        return Ok(Times {
            opens: window.opens,
            local: Some(timing),
            not_before: None,
            expires: None,
        });
    }
    let closes = timing.digest.map(|_| window.closes);
    // An event that was held up on its way is already that late.
    let counts_from = closes.or(start).or(context.time_of(planner.event)).unwrap_or(now);
    Ok(Times {
        opens: window.opens,
        local: None,
        not_before: closes.or(Some(window.closes).filter(|at| *at != now)),
        expires: rule.expires.map(|lifetime| counts_from + lifetime.0),
    })
}

fn read_send_at(text: &str) -> Result<SendAt, RuleError> {
    if let Ok(instant) = text.parse() {
        return Ok(SendAt::Instant(instant));
    }
    // A date alone would be read as midnight, which nobody means.
    let local = text.trim().parse().ok().filter(|_| text.contains(':'));
    local.map(SendAt::Local).ok_or(RuleError::NotATime)
}
