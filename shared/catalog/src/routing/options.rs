//! Evaluates a rule's options for one event.

use tocsin_domain::{
    channel::Channel,
    id::Hash,
    message::{Cancellable, DeliveryOptions, Digestible, Throttle},
    plan::{RulePlan, cancel_roster},
    time::{DAY, Time},
};

use super::{
    Planner,
    audience::{Named, read_audience},
    error::RuleError,
    list_of, text_of,
};
use crate::event_type::Rule;

pub(super) fn rule_plan(
    rule: &Rule,
    channels: Vec<Channel>,
    planner: &Planner,
) -> Result<RulePlan, RuleError> {
    let Planner { scope, context, plan, .. } = planner;
    let mut rule_plan = RulePlan {
        rule: rule.name.clone(),
        fallback: rule
            .fallback
            .iter()
            .copied()
            .filter(|channel| !channels.contains(channel))
            .collect(),
        channels,
        escalate: None,
        escalates_to_self: rule.escalate.as_ref().is_some_and(|escalate| escalate.to.is_none()),
        at_most_once: rule.at_most_once,
        except: Vec::new(),
        order: plan.order.clone(),
        options: DeliveryOptions::default(),
    };
    if context.test_to.is_none() {
        rule_plan.escalate =
            rule.escalate.as_ref().map(|escalate| (escalate.after, escalate.channels.clone()));
        rule_plan.options = options(rule, planner)?;
        let except = rule.except.as_ref().map(|except| list_of(except, scope)).transpose()?;
        for named in except.iter().flatten().filter_map(|json| read_audience(json).ok()) {
            if let Named::One(person) = named {
                rule_plan
                    .except
                    .extend(Channel::all().filter_map(|channel| person.identity(channel)));
            }
        }
    }
    Ok(rule_plan)
}

fn options(rule: &Rule, planner: &Planner) -> Result<DeliveryOptions, RuleError> {
    let Planner { event, scope, since, .. } = planner;
    let (meta, now) = (&event.meta, planner.context.now);
    let of_rule = |key: &str| {
        Hash::of(&[&meta.tenant, &meta.source, meta.declared_type(), &rule.name, key]).hex(16)
    };
    let key = |key: &Option<_>| key.as_ref().map_or(Ok(String::new()), |key| text_of(key, scope));

    let send_at = rule.send_at.as_ref().map(|at| text_of(at, scope)).transpose()?;
    let send_at: Option<Time> = send_at.map(|at| at.parse()).transpose()?;
    if send_at.is_some_and(|at| at > now + DAY * 3660) {
        return Err(RuleError::TooFarAhead);
    }
    let start = send_at.unwrap_or(now) + rule.delay.map(|delay| delay.0).unwrap_or_default();
    let mut options = DeliveryOptions {
        category: rule.category.clone(),
        urgent: rule.urgent,
        not_before: Some(start).filter(|start| *start > now),
        ..DeliveryOptions::default()
    };
    if let Some(digest) = &rule.digest {
        options.not_before = Some(now + digest.window.0);
        options.digest = Some(Digestible {
            roster: of_rule(&key(&digest.key)?),
            bytes: event.data.to_string().len(),
        });
    }
    if let Some(throttle) = &rule.throttle {
        options.throttle = Some(Throttle {
            counter: of_rule(&key(&throttle.key)?),
            limit: throttle.limit,
            per: throttle.per,
        });
    }
    // An event that was held up on its way is already that late.
    let happened = meta.time.unwrap_or(now);
    options.expires = rule
        .expires
        .map(|lifetime| options.not_before.or(send_at).unwrap_or(happened) + lifetime.0);
    if let Some(key) = &rule.cancel_key {
        options.cancel = Some(Cancellable {
            roster: cancel_roster(&meta.tenant, &text_of(key, scope)?),
            since: since.clone(),
        });
    }
    Ok(options)
}
