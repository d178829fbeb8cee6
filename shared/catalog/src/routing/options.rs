//! Evaluates a rule's options for one event.

use std::collections::BTreeSet;

use tocsin_domain::{
    channel::Channel,
    id::Hash,
    message::{Cancellable, DeliveryOptions, Digestible, Throttle},
    plan::{RulePlan, cancel_roster},
};

use super::{
    Planner,
    audience::{Named, read_audience},
    error::{MAX_EXCEPT_GROUPS, RuleError},
    list_of, order, text_of, timing,
};
use crate::{
    event_type::{Rule, ThrottleRule},
    template::Expression,
};

pub(super) fn rule_plan(
    rule: &Rule,
    channels: Vec<Channel>,
    planner: &Planner,
) -> Result<RulePlan, RuleError> {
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
        order: None,
        options: DeliveryOptions::default(),
        unless_read: None,
    };
    if planner.context.test_to.is_some() {
        return Ok(rule_plan);
    }
    rule_plan.escalate =
        rule.escalate.as_ref().map(|escalate| (escalate.after, escalate.channels.clone()));
    rule_plan.order = planner.plan.order.clone().and_then(|place| order::of_rule(place, rule));
    rule_plan.options = options(rule, planner)?;
    let except = rule.except.as_ref().map(|except| list_of(except, &planner.scope)).transpose()?;
    for named in except.iter().flatten().filter_map(|json| read_audience(json).ok()) {
        match named {
            Named::One(person) => rule_plan
                .except
                .extend(Channel::all().filter_map(|channel| person.identity(channel))),
            Named::Group(group) => rule_plan.options.except_groups.push(group),
        }
    }
    if rule_plan.options.except_groups.len() > MAX_EXCEPT_GROUPS {
        return Err(RuleError::TooManyGroups);
    }
    let mut rules = planner.event_type.rules.iter();
    if let Some(other) = rules.find(|other| Some(&other.name) == rule.unless_read.as_ref()) {
        let channels = [planner.chosen_channels(other)?, other.fallback.clone()].concat();
        let channels: BTreeSet<_> = channels.into_iter().collect();
        rule_plan.unless_read = Some((other.name.clone(), channels.into_iter().collect()));
    }
    Ok(rule_plan)
}

fn options(rule: &Rule, planner: &Planner) -> Result<DeliveryOptions, RuleError> {
    let Planner { event, scope, since, .. } = planner;
    let meta = &event.meta;
    let of_rule = |key: &Option<Expression>| {
        let key = key.as_ref().map_or(Ok(String::new()), |key| text_of(key, scope))?;
        let parts = [&meta.tenant, &meta.source, meta.declared_type(), &rule.name, &key];
        Ok::<_, RuleError>(Hash::of(&parts).hex(16))
    };
    let times = timing::times(rule, planner)?;
    let mut options = DeliveryOptions {
        category: rule.category.clone(),
        urgent: rule.urgent,
        condition: rule.condition.as_ref().map(|condition| condition.source().to_owned()),
        not_before: times.not_before,
        expires: times.expires,
        lifetime: rule.expires.filter(|_| times.local.is_some() || rule.escalate.is_some()),
        local: times.local,
        ..DeliveryOptions::default()
    };
    if let Some(digest) = &rule.digest {
        // Format 1 had no digest with these options, and an older release must not take it for one.
        let has_more = times.opens > planner.context.now
            || planner.plan.order.is_some()
            || rule.cancel_key.is_some()
            || rule.escalate.is_some()
            || !rule.fallback.is_empty();
        options.digest = Some(Digestible {
            roster: of_rule(&digest.key)?,
            bytes: event.data.to_string().len(),
            opens: has_more.then_some(times.opens),
        });
    }
    if let Some(ThrottleRule { limit, per, key }) = &rule.throttle {
        options.throttle = Some(Throttle { counter: of_rule(key)?, limit: *limit, per: *per });
    }
    if let Some(key) = &rule.cancel_key {
        let roster = cancel_roster(&meta.tenant, &text_of(key, scope)?);
        options.cancel = Some(Cancellable { roster, since: since.clone() });
    }
    Ok(options)
}
