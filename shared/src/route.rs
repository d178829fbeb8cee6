//! Applies a type's rules to an event: which messages to make, and why a rule made none.

use std::collections::HashSet;

use crate::{
    catalog::{EventType, Ordering, Rule},
    dead_letter::{Reason, Refusal},
    event::{Event, Head, Note},
    id::{Digest, MessageId},
    json::{Fields, Json},
    message::{Intent, Order},
    recipient::{Audience, Recipient},
    template::{Scope, TemplateError},
    text::{check_name, name_of, shorten},
};

/// The most messages that one event may make.
pub const MAX_MESSAGES: usize = 100_000;

/// The largest inline recipient, in bytes.
const MAX_RECIPIENT: usize = 4096;

#[derive(Default)]
pub struct Plan {
    pub intents: Vec<Intent>,
    pub notes: Vec<Note>,
    /// The event's own place, if its type is ordered.
    pub place: Option<Order>,
}

pub fn plan(event_type: &EventType, event: &Event) -> Result<Plan, Refusal> {
    let scope = Scope::of(event);
    let place =
        event_type.order.as_ref().map(|order| place(order, &event.head, &scope)).transpose()?;
    let identity = event.head.identity();
    let mut plan = Plan { place: place.clone(), ..Plan::default() };
    let mut planned = HashSet::new();

    for rule in &event_type.rules {
        let (audiences, why) = audiences(rule, &scope)
            .map_err(|error| Reason::Rule.because(format!("rule `{}`: {error}", rule.name)))?;
        plan.notes.extend(why.map(|why| Note { rule: rule.name.clone(), why: shorten(&why, 200) }));
        if plan.intents.len() + audiences.len() * rule.channels.len() > MAX_MESSAGES {
            return Err(Reason::Rule.because(format!("it would make over {MAX_MESSAGES} messages")));
        }
        for to in audiences {
            for &channel in &rule.channels {
                let (recipient, via) = (to.identity(channel).unwrap_or_default(), name_of(channel));
                let id = MessageId::new(&identity, &rule.name, &recipient, &via);
                let order = place.as_ref().map(|place| Order {
                    lane: Digest::of(&[&place.lane, &recipient, &via]).hex(16),
                    sequence: place.sequence.clone(),
                });
                if planned.insert(id) {
                    let (rule, at_most_once) = (rule.name.clone(), rule.at_most_once);
                    plan.intents.push(Intent {
                        id,
                        rule,
                        channel,
                        to: to.clone(),
                        at_most_once,
                        order,
                    });
                }
            }
        }
    }
    Ok(plan)
}

/// The event's place among those of its tenant and source with the same order key.
fn place(ordering: &Ordering, head: &Head, scope: &Scope) -> Result<Order, Refusal> {
    let refuse = |what, expression: &crate::template::Expression, expected| {
        let source = expression.source();
        Reason::Rule.because(format!("the order {what}, `{source}`, is not {expected}"))
    };
    let key = ordering.key.evaluate(scope).ok();
    let key = key.as_ref().and_then(Json::as_text);
    let key = key.ok_or_else(|| refuse("key", &ordering.key, "a string or a number"))?;
    let sequence = ordering.sequence.evaluate(scope).ok();
    let sequence =
        sequence.as_ref().and_then(Json::as_text).and_then(sortable).ok_or_else(|| {
            refuse("sequence", &ordering.sequence, "a number from 0 up, or a time with an offset")
        })?;
    Ok(Order { lane: Digest::of(&[&head.tenant, &head.source, key]).hex(16), sequence })
}

fn sortable(sequence: &str) -> Option<String> {
    let (whole, fraction) = sequence.split_once('.').unwrap_or((sequence, ""));
    let is_digits = |text: &str| text.len() <= 40 && text.bytes().all(|byte| byte.is_ascii_digit());
    if !whole.is_empty() && is_digits(whole) && is_digits(fraction) {
        return Some(format!("{whole:0>40}.{}", fraction.trim_end_matches('0')));
    }
    let time: jiff::Timestamp = sequence.parse().ok()?;
    sortable(&format!("{}.{:09}", time.as_second(), time.subsec_nanosecond()))
}

/// Who a rule reaches, and the first reason for which it reaches nobody or leaves someone out.
fn audiences(rule: &Rule, scope: &Scope) -> Result<(Vec<Audience>, Option<String>), TemplateError> {
    let nobody = |why| Ok((Vec::new(), Some(why)));
    if let Some(when) = &rule.when {
        match when.holds(scope) {
            Ok(true) => {}
            Ok(false) => return nobody(format!("`{}` is false", when.source())),
            Err(error) if error.missing => return nobody(format!("`when` cannot hold: {error}")),
            Err(error) => return Err(error),
        }
    }
    let to = rule.to.source();
    let named = match rule.to.evaluate(scope) {
        Ok(Json::Array(items)) if items.is_empty() => return nobody(format!("`{to}` is empty")),
        Ok(Json::Array(items)) => items.to_vec(),
        Ok(one) => vec![one],
        Err(error) if error.missing => return nobody(format!("`to` names nobody: {error}")),
        Err(error) => return Err(error),
    };
    let mut why = None;
    let mut audiences = Vec::with_capacity(named.len());
    for (index, json) in named.iter().enumerate() {
        match audience(json) {
            Ok(audience) => audiences.push(audience),
            Err(problem) if named.len() == 1 => why = Some(format!("`{to}` {problem}")),
            Err(problem) => why = why.or(Some(format!("item {index} of `{to}` {problem}"))),
        }
    }
    Ok((audiences, why))
}

fn audience(json: &Json) -> Result<Audience, String> {
    let unusable = |problem| format!("is not a usable recipient: {problem}");
    match json {
        Json::Null => Err("is missing or null".to_owned()),
        Json::String(id) | Json::Number(id) => {
            check_name("id", id).map(|()| Audience::Stored(id.to_string())).map_err(unusable)
        }
        Json::Object(_) => {
            // Publishers' objects have other fields too, and numbers where we keep text.
            let field = |name: &str| {
                let value = json.get(name)?;
                let is_structured = matches!(name, "quietHours");
                Some((
                    name.to_owned(),
                    if is_structured { value.clone() } else { value.as_text()?.into() },
                ))
            };
            let known =
                Json::from(Recipient::FIELDS.into_iter().filter_map(field).collect::<Fields>())
                    .to_string();
            if known.len() > MAX_RECIPIENT {
                return Err(unusable(format!("it is larger than {MAX_RECIPIENT} bytes")));
            }
            let recipient: Recipient =
                serde_json::from_str(&known).map_err(|error| unusable(error.to_string()))?;
            match recipient.identity(crate::channel::Channel::Inbox) {
                Some(_) => Ok(Audience::Inline(Box::new(recipient))),
                None => Err("has no id, email, phone or webhookUrl".to_owned()),
            }
        }
        Json::Bool(_) | Json::Array(_) => Err("is neither an id nor a recipient".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::sortable;

    #[test]
    fn sequences_sort_by_value() {
        let ascending =
            ["0", "2", "2.05", "2.5", "10", "2027-01-01T01:00:00.5+01:00", "2027-01-01T00:00:01Z"];
        assert!(ascending.map(|text| sortable(text).unwrap()).is_sorted_by(|a, b| a < b));
        assert_eq!(sortable("7"), sortable("07.00"));
        assert_eq!(["-1", "soon", ""].map(sortable), [None, None, None]);
    }
}
