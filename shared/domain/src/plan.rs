//! A plan: what an event calls for. It is fixed when the event is taken in, and a large one is stored.

use serde::{Deserialize, Serialize};

use crate::{
    channel::Channel,
    id::{Hash, Identity, MessageId},
    message::{DeliveryOptions, Follows, MessageSpec, Moment, Order},
    recipient::{Audience, Recipient},
    record::Note,
    time::Period,
};

/// One thing that an event calls for. Each can be done again without harm.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Create this recipient, or set the fields that it has.
    Remember(Box<Recipient>),
    Message(Box<MessageSpec>),
    /// Messages for each member of a group.
    Group(String, Box<RulePlan>),
    /// Cancel the messages on this roster.
    Cancel(String, Moment),
}

#[derive(Default)]
pub struct Plan {
    /// Recipients first, so that messages find them; cancellations last, since they may have to wait.
    pub tasks: Vec<Task>,
    pub notes: Vec<Note>,
    /// The event's own place, if its type is ordered.
    pub order: Option<Order>,
}

impl Plan {
    pub fn specs(&self) -> impl Iterator<Item = &MessageSpec> {
        self.tasks.iter().filter_map(Task::spec)
    }
}

impl Task {
    pub fn spec(&self) -> Option<&MessageSpec> {
        match self {
            Task::Message(spec) => Some(spec),
            _ => None,
        }
    }
}

/// One rule applied to one event: everything about its messages but whom they are for.
#[derive(Clone, Serialize, Deserialize)]
pub struct RulePlan {
    pub rule: String,
    pub channels: Vec<Channel>,
    pub fallback: Vec<Channel>,
    pub escalate: Option<(Period, Vec<Channel>)>,
    /// Whether the escalation is for the recipients themselves.
    pub escalates_to_self: bool,
    pub at_most_once: bool,
    pub except: Vec<String>,
    #[serde(rename = "place")]
    pub order: Option<Order>,
    /// Its hashes still lack the recipient and the channel.
    #[serde(rename = "terms")]
    pub options: DeliveryOptions,
    /// The rule of `unless_read`, and the channels that it sends on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unless_read: Option<(String, Vec<Channel>)>,
}

pub fn cancel_roster(tenant: &str, key: &str) -> String {
    Hash::of(&["cancel", tenant, key]).hex(16)
}

impl RulePlan {
    /// For one recipient.
    pub fn most_messages(&self) -> usize {
        self.channels.len()
            + self.fallback.len()
            + self.escalate.as_ref().map_or(0, |(_, channels)| channels.len())
    }

    pub fn leaves_out(&self, to: &Audience) -> bool {
        !self.except.is_empty()
            && Channel::all()
                .filter_map(|channel| to.identity(channel))
                .any(|name| self.except.contains(&name))
    }

    pub fn specs(&self, event: &Identity, to: &Audience) -> Vec<MessageSpec> {
        let mut specs: Vec<_> = self
            .channels
            .iter()
            .map(|&channel| self.spec(event, &self.rule, to, channel))
            .collect();
        if specs.is_empty() {
            return specs;
        }
        for &channel in &self.fallback {
            let mut next = self.spec(event, &self.rule, to, channel);
            next.options.follows = Some(Follows {
                messages: specs.iter().map(|spec| spec.id).collect(),
                unread_after: None,
                turn: None,
            });
            specs.iter_mut().for_each(|earlier| earlier.options.wakes.push(next.id));
            specs.push(next);
        }
        if self.escalates_to_self {
            let first: Vec<_> = specs.iter().map(|spec| spec.id).collect();
            specs.extend(self.escalations(event, to, &first));
        }
        specs
    }

    pub fn specs_for_members(
        &self,
        event: &Identity,
        group: &str,
        ids: Vec<String>,
    ) -> Vec<MessageSpec> {
        let members = ids.into_iter().map(Audience::Stored).filter(|to| !self.leaves_out(to));
        let mut specs: Vec<_> = members.flat_map(|to| self.specs(event, &to)).collect();
        specs.iter_mut().for_each(|spec| spec.options.group = Some(group.to_owned()));
        specs
    }

    pub fn escalations(
        &self,
        event: &Identity,
        to: &Audience,
        first: &[MessageId],
    ) -> Vec<MessageSpec> {
        let Some((after, channels)) = self.escalate.as_ref().filter(|_| !first.is_empty()) else {
            return Vec::new();
        };
        let name = format!("{}\nescalation", self.rule);
        let escalation = |&channel| {
            let spec = self.spec(event, &name, to, channel);
            // The messages that it follows have passed the rule's other options.
            let DeliveryOptions { category, urgent, not_before, local, cancel, mut digest, .. } =
                spec.options;
            digest.iter_mut().for_each(|it| it.roster = Hash::of(&[&it.roster, &name]).hex(16));
            let options = DeliveryOptions {
                category,
                urgent,
                not_before,
                local,
                cancel,
                digest,
                follows: Some(Follows {
                    messages: first.to_vec(),
                    unread_after: Some(*after),
                    turn: None,
                }),
                lifetime: self.options.lifetime,
                expires: self.options.expires.filter(|_| self.options.lifetime.is_none()),
                ..DeliveryOptions::default()
            };
            // It would hold up its lane for as long as it waits.
            MessageSpec { order: None, options, ..spec }
        };
        channels.iter().map(escalation).collect()
    }

    fn spec(&self, event: &Identity, name: &str, to: &Audience, channel: Channel) -> MessageSpec {
        let (recipient, via) = (to.identity(channel).unwrap_or_default(), channel.to_string());
        let own = |shared: &mut String| *shared = Hash::of(&[shared, &recipient, &via]).hex(16);
        let (mut order, mut options) = (self.order.clone(), self.options.clone());
        order.iter_mut().for_each(|order| own(&mut order.lane));
        options.digest.iter_mut().for_each(|digest| own(&mut digest.roster));
        options.throttle.iter_mut().for_each(|throttle| own(&mut throttle.counter));
        options.lifetime.take_if(|_| options.local.is_none());
        if let Some((rule, channels)) = &self.unless_read {
            let id_on = |on: &Channel| {
                MessageId::new(event, rule, &to.identity(*on).unwrap_or_default(), &on.to_string())
            };
            options.unless_read = channels.iter().map(id_on).collect();
        }
        let id = MessageId::new(event, name, &recipient, &via);
        MessageSpec {
            id,
            rule: self.rule.clone(),
            channel,
            to: to.clone(),
            at_most_once: self.at_most_once,
            order,
            options,
        }
    }
}
