//! Applies a type's rules to an event: what there is to do, and why a rule made no message.

mod audience;
mod error;
mod options;
mod order;
mod timing;

use std::collections::HashSet;

use audience::{Named, read_audience};
use error::RuleError;
use tocsin_domain::{
    channel::Channel,
    dead_letter::{DeadLetterReason, Refusal},
    event::Event,
    id::MessageId,
    json::Json,
    message::Moment,
    plan::{Plan, Task, cancel_roster},
    recipient::{Audience, Recipient},
    record::Note,
    tenant::Tenant,
    text::shorten,
    time::Time,
};

use crate::{
    event_type::{EventType, Rule},
    template::{Expression, TemplateScope},
};

/// The most messages that one event may name. A group's members do not count.
pub const MAX_MESSAGES: usize = 100_000;

/// What a plan depends on besides the event.
#[derive(Clone, Copy, Default)]
pub struct PlanContext<'a> {
    pub now: Time,
    /// When it first came, if it has been a dead letter since.
    pub arrived: Option<Time>,
    /// Whether it came by a queue that keeps no order.
    pub is_shuffled: bool,
    pub tenant: Option<&'a Tenant>,
    /// A test: every rule that applies sends to this recipient, at once, and nothing else is done.
    pub test_to: Option<&'a Recipient>,
}

impl PlanContext<'_> {
    fn arrived(&self) -> Time {
        self.arrived.unwrap_or(self.now)
    }

    /// A publisher's clock may be ahead, so its time counts as no later than the arrival.
    fn time_of(&self, event: &Event) -> Option<Time> {
        event.meta.time.map(|time| time.min(self.arrived()))
    }
}

pub fn plan(event_type: &EventType, event: &Event, context: PlanContext) -> Result<Plan, Refusal> {
    let scope = TemplateScope::of(event);
    let order = event_type.order.as_ref().filter(|_| context.test_to.is_none());
    let order = order.map(|order| order::place(order, &event.meta, &scope)).transpose()?;
    let time = context.time_of(event).unwrap_or(context.arrived());
    let moment =
        || Moment { time, arrived: context.arrived(), event: event.meta.identity().hash.hex(8) };
    // A cancellation of the same time covers its messages, unless it is this event's own.
    let since = match event_type.cancels.is_empty() {
        true => Moment { time, ..Moment::default() },
        false => moment(),
    };
    let mut planner = Planner {
        since,
        event_type,
        event,
        scope,
        context,
        plan: Plan { order, ..Plan::default() },
        planned: HashSet::new(),
    };
    let refuse = |what: &str, problem: RuleError| {
        DeadLetterReason::Rule.because(format!("{what}: {problem}"))
    };
    let is_real = context.test_to.is_none();

    if let Some(recipient) = event_type.recipient.as_ref().filter(|_| is_real) {
        planner.remember(recipient).map_err(|problem| refuse("`recipient`", problem))?;
    }
    for rule in &event_type.rules {
        planner.apply(rule).map_err(|problem| refuse(&format!("rule `{}`", rule.name), problem))?;
    }
    // So that someone who is also named directly is counted once.
    planner.plan.tasks.sort_by_key(|task| matches!(task, Task::Group(..)));
    for key in event_type.cancels.iter().filter(|_| is_real) {
        let key = text_of(key, &planner.scope).map_err(|problem| refuse("`cancels`", problem))?;
        planner.plan.tasks.push(Task::Cancel(cancel_roster(&event.meta.tenant, &key), moment()));
    }
    Ok(planner.plan)
}

fn text_of(expression: &Expression, scope: &TemplateScope) -> Result<String, RuleError> {
    let value = expression.evaluate(scope)?;
    let text = value.as_text().map(str::to_owned);
    text.ok_or_else(|| RuleError::NotText(expression.source().to_owned()))
}

/// An expression's value as a list. A missing value is null.
fn list_of(expression: &Expression, scope: &TemplateScope) -> Result<Vec<Json>, RuleError> {
    match expression.evaluate(scope) {
        Ok(Json::Array(items)) => Ok(items.to_vec()),
        Ok(one) => Ok(vec![one]),
        Err(error) if error.missing => Ok(vec![Json::Null]),
        Err(error) => Err(error.into()),
    }
}

struct Planner<'a> {
    event_type: &'a EventType,
    event: &'a Event,
    scope: TemplateScope<'a>,
    context: PlanContext<'a>,
    /// Cancellations after this apply to its messages.
    since: Moment,
    plan: Plan,
    planned: HashSet<MessageId>,
}

impl Planner<'_> {
    fn remember(&mut self, expression: &Expression) -> Result<(), RuleError> {
        match read_audience(&expression.evaluate(&self.scope)?) {
            Ok(Named::One(Audience::Inline(recipient))) if recipient.id.is_some() => {
                self.plan.tasks.push(Task::Remember(recipient));
                Ok(())
            }
            _ => Err(RuleError::NoRecipientId(expression.source().to_owned())),
        }
    }

    fn apply(&mut self, rule: &Rule) -> Result<(), RuleError> {
        if let Some(when) = &rule.when {
            let why = match when.holds(&self.scope) {
                Ok(true) => None,
                Ok(false) => Some(format!("`{}` is false", when.source())),
                Err(error) if error.missing => Some(format!("`when` cannot hold: {error}")),
                Err(error) => return Err(error.into()),
            };
            if let Some(why) = why {
                self.plan.notes.push(Note { unmatched: true, ..note_on(rule, &why, true) });
                return Ok(());
            }
        }
        let channels = self.channels(rule)?;
        let rule_plan = options::rule_plan(rule, channels, self)?;
        let named = match self.context.test_to {
            Some(tester) => vec![Named::One(Audience::Inline(Box::new(tester.clone())))],
            None => self.named(rule, &rule.to)?,
        };
        if self.planned.len() + named.len() * rule_plan.most_messages() > MAX_MESSAGES {
            return Err(RuleError::TooManyMessages);
        }

        let identity = self.event.meta.identity();
        let mut specs = Vec::new();
        for named in named {
            match named {
                Named::Group(group) => {
                    self.plan.tasks.push(Task::Group(group, Box::new(rule_plan.clone())))
                }
                Named::One(to) if rule_plan.leaves_out(&to) => {
                    self.note(rule, "`except` left someone out", true)
                }
                Named::One(to) => specs.extend(rule_plan.specs(&identity, &to)),
            }
        }
        if let Some(to) = rule
            .escalate
            .as_ref()
            .and_then(|escalate| escalate.to.as_ref())
            .filter(|_| self.context.test_to.is_none())
        {
            let others = self.named(rule, to)?;
            let first: Vec<_> = specs.iter().map(|spec| spec.id).collect();
            let has_group = self
                .plan
                .tasks
                .iter()
                .any(|task| matches!(task, Task::Group(_, of) if of.rule == rule.name));
            for other in others {
                match other {
                    Named::One(to) if !has_group && first.len() <= 50 => {
                        specs.extend(rule_plan.escalations(&identity, &to, &first))
                    }
                    _ => {
                        return Err(RuleError::EscalationTooWide);
                    }
                }
            }
        }
        specs.retain(|spec| self.planned.insert(spec.id));
        self.plan.tasks.extend(specs.into_iter().map(|spec| Task::Message(Box::new(spec))));
        Ok(())
    }

    /// The event's own choice, or else the tenant's, or else the rule's.
    fn chosen_channels(&self, rule: &Rule) -> Result<Vec<Channel>, RuleError> {
        let chosen = match self.event.attributes.get("channels") {
            Some(listed) => Some(Channel::list(listed)?),
            None => self.context.tenant.and_then(|tenant| {
                tenant.channels_for(self.event.meta.declared_type(), &rule.name)
            }),
        };
        Ok(chosen.unwrap_or_else(|| rule.channels.clone()))
    }

    /// Those of the chosen ones that the rule has templates for.
    fn channels(&mut self, rule: &Rule) -> Result<Vec<Channel>, RuleError> {
        let mut channels = self.chosen_channels(rule)?;
        channels.retain(|&channel| {
            let lacking = rule.templates.lacks(channel);
            if let Some(part) = lacking {
                self.note(rule, &format!("it has no `{part}`, which {channel} needs"), false);
            }
            lacking.is_none()
        });
        if channels.is_empty() {
            self.note(rule, "an override leaves it no channel", true);
        }
        Ok(channels)
    }

    fn named(&mut self, rule: &Rule, to: &Expression) -> Result<Vec<Named>, RuleError> {
        let (listed, to) = (list_of(to, &self.scope)?, to.source());
        if listed.is_empty() {
            self.note(rule, &format!("`{to}` is empty"), false);
        }
        let mut named = Vec::with_capacity(listed.len());
        for (index, json) in listed.iter().enumerate() {
            match read_audience(json) {
                Ok(one) => named.push(one),
                Err(problem) if listed.len() == 1 => {
                    self.note(rule, &format!("`{to}` {problem}"), false)
                }
                Err(problem) => {
                    self.note(rule, &format!("item {index} of `{to}` {problem}"), false)
                }
            }
        }
        Ok(named)
    }

    /// Keeps the first reason for each rule.
    fn note(&mut self, rule: &Rule, why: &str, intended: bool) {
        if self.plan.notes.last().is_none_or(|last| last.rule != rule.name) {
            self.plan.notes.push(note_on(rule, why, intended));
        }
    }
}

fn note_on(rule: &Rule, why: &str, intended: bool) -> Note {
    Note { rule: rule.name.clone(), why: shorten(why, 200), intended, unmatched: false }
}
