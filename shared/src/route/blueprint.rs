//! One rule applied to one event: everything about its messages but whom they are for.

use serde::{Deserialize, Serialize};

use super::{Named, Planner, audience, list_of, text_of};
use crate::{
    catalog::Rule,
    channel::Channel,
    clock::{DAY, Period, Time},
    id::{Digest, Identity, MessageId},
    message::{Cancellable, Digestible, Follows, Intent, Order, Terms, Throttle},
    recipient::Audience,
    text::name_of,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Blueprint {
    pub rule: String,
    channels: Vec<Channel>,
    fallback: Vec<Channel>,
    escalate: Option<(Period, Vec<Channel>)>,
    /// Whether the escalation is for the recipients themselves.
    escalates_to_self: bool,
    at_most_once: bool,
    except: Vec<String>,
    place: Option<Order>,
    /// Its hashes still lack the recipient and the channel.
    pub terms: Terms,
}

pub fn cancel_roster(tenant: &str, key: &str) -> String {
    Digest::of(&["cancel", tenant, key]).hex(16)
}

impl Blueprint {
    pub(super) fn new(
        rule: &Rule,
        channels: Vec<Channel>,
        planner: &Planner,
    ) -> Result<Self, String> {
        let Planner { scope, context, plan, .. } = planner;
        let mut blueprint = Blueprint {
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
            place: plan.place.clone(),
            terms: Terms::default(),
        };
        if context.test_to.is_none() {
            blueprint.escalate =
                rule.escalate.as_ref().map(|escalate| (escalate.after, escalate.channels.clone()));
            blueprint.terms = terms(rule, planner)?;
            let except = rule.except.as_ref().map(|except| list_of(except, scope)).transpose()?;
            for named in except.iter().flatten().filter_map(|json| audience(json).ok()) {
                if let Named::One(person) = named {
                    blueprint.except.extend(
                        Channel::ALL.into_iter().filter_map(|channel| person.identity(channel)),
                    );
                }
            }
        }
        Ok(blueprint)
    }

    /// For one recipient.
    pub fn most_messages(&self) -> usize {
        self.channels.len()
            + self.fallback.len()
            + self.escalate.as_ref().map_or(0, |(_, channels)| channels.len())
    }

    pub fn leaves_out(&self, to: &Audience) -> bool {
        !self.except.is_empty()
            && Channel::ALL
                .into_iter()
                .filter_map(|channel| to.identity(channel))
                .any(|name| self.except.contains(&name))
    }

    pub fn intents(&self, event: &Identity, to: &Audience) -> Vec<Intent> {
        let mut intents: Vec<_> = self
            .channels
            .iter()
            .map(|&channel| self.intent(event, &self.rule, to, channel))
            .collect();
        if intents.is_empty() {
            return intents;
        }
        for &channel in &self.fallback {
            let mut next = self.intent(event, &self.rule, to, channel);
            next.terms.follows = Some(Follows {
                messages: intents.iter().map(|intent| intent.id).collect(),
                unread_after: None,
            });
            intents.iter_mut().for_each(|earlier| earlier.terms.wakes.push(next.id));
            intents.push(next);
        }
        if self.escalates_to_self {
            let first: Vec<_> = intents.iter().map(|intent| intent.id).collect();
            intents.extend(self.escalations(event, to, &first));
        }
        intents
    }

    pub(super) fn escalations(
        &self,
        event: &Identity,
        to: &Audience,
        first: &[MessageId],
    ) -> Vec<Intent> {
        let Some((after, channels)) = self.escalate.as_ref().filter(|_| !first.is_empty()) else {
            return Vec::new();
        };
        let escalation = |&channel| {
            let mut intent = self.intent(event, &format!("{}\nescalation", self.rule), to, channel);
            intent.terms.follows =
                Some(Follows { messages: first.to_vec(), unread_after: Some(*after) });
            // It would hold up its lane for as long as it waits.
            (intent.order, intent.terms.throttle) = (None, None);
            intent
        };
        channels.iter().map(escalation).collect()
    }

    fn intent(&self, event: &Identity, name: &str, to: &Audience, channel: Channel) -> Intent {
        let (recipient, via) = (to.identity(channel).unwrap_or_default(), name_of(channel));
        let own = |shared: &mut String| *shared = Digest::of(&[shared, &recipient, &via]).hex(16);
        let (mut order, mut terms) = (self.place.clone(), self.terms.clone());
        order.iter_mut().for_each(|order| own(&mut order.lane));
        terms.digest.iter_mut().for_each(|digest| own(&mut digest.roster));
        terms.throttle.iter_mut().for_each(|throttle| own(&mut throttle.counter));
        let id = MessageId::new(event, name, &recipient, &via);
        Intent {
            id,
            rule: self.rule.clone(),
            channel,
            to: to.clone(),
            at_most_once: self.at_most_once,
            order,
            terms,
        }
    }
}

fn terms(rule: &Rule, planner: &Planner) -> Result<Terms, String> {
    let Planner { event, scope, since, .. } = planner;
    let (head, now) = (&event.head, planner.context.now);
    let of_rule = |key: &str| {
        Digest::of(&[&head.tenant, &head.source, head.declared_type(), &rule.name, key]).hex(16)
    };
    let key = |key: &Option<_>| key.as_ref().map_or(Ok(String::new()), |key| text_of(key, scope));

    let send_at: Option<Time> =
        rule.send_at.as_ref().map(|at| text_of(at, scope)?.parse()).transpose()?;
    if send_at.is_some_and(|at| at > now + DAY * 3660) {
        return Err("`send_at` is over ten years away".to_owned());
    }
    let start = send_at.unwrap_or(now) + rule.delay.map(|delay| delay.0).unwrap_or_default();
    let mut terms = Terms {
        category: rule.category.clone(),
        urgent: rule.urgent,
        not_before: Some(start).filter(|start| *start > now),
        ..Terms::default()
    };
    if let Some(digest) = &rule.digest {
        terms.not_before = Some(now + digest.window.0);
        terms.digest = Some(Digestible {
            roster: of_rule(&key(&digest.key)?),
            bytes: event.data.to_string().len(),
        });
    }
    if let Some(throttle) = &rule.throttle {
        terms.throttle = Some(Throttle {
            counter: of_rule(&key(&throttle.key)?),
            limit: throttle.limit,
            per: throttle.per,
        });
    }
    // An event that was held up on its way is already that late.
    let happened = head.time.unwrap_or(now);
    terms.expires =
        rule.expires.map(|lifetime| terms.not_before.or(send_at).unwrap_or(happened) + lifetime.0);
    if let Some(key) = &rule.cancel_key {
        terms.cancel = Some(Cancellable {
            roster: cancel_roster(&head.tenant, &text_of(key, scope)?),
            since: since.clone(),
        });
    }
    Ok(terms)
}
