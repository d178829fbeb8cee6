//! Applies a type's rules to an event: what there is to do, and why a rule made no message.

mod audience;
mod blueprint;
mod place;

use std::collections::HashSet;

use audience::{Named, audience};
pub use blueprint::{Blueprint, cancel_roster};
use serde::{Deserialize, Serialize};

use crate::{
    catalog::{EventType, Rule},
    channel::Channel,
    clock::Time,
    dead_letter::{Reason, Refusal},
    event::{Event, Note},
    json::Json,
    message::{Intent, Moment, Order},
    recipient::{Audience, Recipient},
    template::{Expression, Scope},
    tenant::Tenant,
    text::{name_of, shorten},
};

/// The most messages that one event may name. A group's members do not count.
pub const MAX_MESSAGES: usize = 100_000;

/// One thing that an event calls for. Each can be done again without harm.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// Create this recipient, or set the fields that it has.
    Remember(Box<Recipient>),
    Message(Box<Intent>),
    /// Messages for each member of a group.
    Group(String, Box<Blueprint>),
    /// Cancel the messages on this roster.
    Cancel(String, Moment),
}

#[derive(Default)]
pub struct Plan {
    /// Recipients first, so that messages find them; cancellations last, since they may have to wait.
    pub tasks: Vec<Task>,
    pub notes: Vec<Note>,
    /// The event's own place, if its type is ordered.
    pub place: Option<Order>,
}

impl Plan {
    pub fn intents(&self) -> impl Iterator<Item = &Intent> {
        self.tasks.iter().filter_map(Task::intent)
    }
}

impl Task {
    pub fn intent(&self) -> Option<&Intent> {
        match self {
            Task::Message(intent) => Some(intent),
            _ => None,
        }
    }
}

/// What a plan depends on besides the event.
#[derive(Clone, Copy, Default)]
pub struct Context<'a> {
    pub now: Time,
    pub tenant: Option<&'a Tenant>,
    /// A test: every rule that applies sends to this recipient, at once, and nothing else is done.
    pub test_to: Option<&'a Recipient>,
}

pub fn plan(event_type: &EventType, event: &Event, context: Context) -> Result<Plan, Refusal> {
    let scope = Scope::of(event);
    let order = event_type.order.as_ref().filter(|_| context.test_to.is_none());
    let place = order.map(|order| place::place(order, &event.head, &scope)).transpose()?;
    let moment = || Moment {
        time: event.head.time.unwrap_or(context.now),
        arrived: context.now,
        event: event.head.identity().digest.hex(8),
    };
    // A cancellation of the same time covers its messages, unless it is this event's own.
    let since = match event_type.cancels.is_empty() {
        true => Moment { time: event.head.time.unwrap_or(context.now), ..Moment::default() },
        false => moment(),
    };
    let mut planner = Planner {
        since,
        event,
        scope,
        context,
        plan: Plan { place, ..Plan::default() },
        planned: HashSet::new(),
    };
    let refuse = |what: &str, problem| Reason::Rule.because(format!("{what}: {problem}"));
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
        planner.plan.tasks.push(Task::Cancel(cancel_roster(&event.head.tenant, &key), moment()));
    }
    Ok(planner.plan)
}

fn text_of(expression: &Expression, scope: &Scope) -> Result<String, String> {
    let value = expression.evaluate(scope).map_err(|error| error.problem)?;
    let text = value.as_text().map(str::to_owned);
    text.ok_or_else(|| format!("`{}` is not a string or a number", expression.source()))
}

/// An expression's value as a list. A missing value is null.
fn list_of(expression: &Expression, scope: &Scope) -> Result<Vec<Json>, String> {
    match expression.evaluate(scope) {
        Ok(Json::Array(items)) => Ok(items.to_vec()),
        Ok(one) => Ok(vec![one]),
        Err(error) if error.missing => Ok(vec![Json::Null]),
        Err(error) => Err(error.problem),
    }
}

struct Planner<'a> {
    event: &'a Event,
    scope: Scope<'a>,
    context: Context<'a>,
    /// Cancellations after this apply to its messages.
    since: Moment,
    plan: Plan,
    planned: HashSet<crate::id::MessageId>,
}

impl Planner<'_> {
    fn remember(&mut self, expression: &Expression) -> Result<(), String> {
        match audience(&expression.evaluate(&self.scope).map_err(|error| error.problem)?) {
            Ok(Named::One(Audience::Inline(recipient))) if recipient.id.is_some() => {
                self.plan.tasks.push(Task::Remember(recipient));
                Ok(())
            }
            _ => Err(format!("`{}` is not a recipient with an id", expression.source())),
        }
    }

    fn apply(&mut self, rule: &Rule) -> Result<(), String> {
        if let Some(when) = &rule.when {
            let why = match when.holds(&self.scope) {
                Ok(true) => None,
                Ok(false) => Some(format!("`{}` is false", when.source())),
                Err(error) if error.missing => Some(format!("`when` cannot hold: {error}")),
                Err(error) => return Err(error.problem),
            };
            if let Some(why) = why {
                self.plan.notes.push(Note { unmatched: true, ..note_on(rule, &why, true) });
                return Ok(());
            }
        }
        let channels = self.channels(rule)?;
        let blueprint = Blueprint::new(rule, channels, self)?;
        let named = match self.context.test_to {
            Some(tester) => vec![Named::One(Audience::Inline(Box::new(tester.clone())))],
            None => self.named(rule, &rule.to)?,
        };
        if self.planned.len() + named.len() * blueprint.most_messages() > MAX_MESSAGES {
            return Err(format!("it would make over {MAX_MESSAGES} messages"));
        }

        let identity = self.event.head.identity();
        let mut intents = Vec::new();
        for named in named {
            match named {
                Named::Group(group) => {
                    self.plan.tasks.push(Task::Group(group, Box::new(blueprint.clone())))
                }
                Named::One(to) if blueprint.leaves_out(&to) => {
                    self.note(rule, "`except` left someone out", true)
                }
                Named::One(to) => intents.extend(blueprint.intents(&identity, &to)),
            }
        }
        if let Some(to) = rule
            .escalate
            .as_ref()
            .and_then(|escalate| escalate.to.as_ref())
            .filter(|_| self.context.test_to.is_none())
        {
            let others = self.named(rule, to)?;
            let first: Vec<_> = intents.iter().map(|intent| intent.id).collect();
            let has_group = self
                .plan
                .tasks
                .iter()
                .any(|task| matches!(task, Task::Group(_, of) if of.rule == rule.name));
            for other in others {
                match other {
                    Named::One(to) if !has_group && first.len() <= 50 => {
                        intents.extend(blueprint.escalations(&identity, &to, &first))
                    }
                    _ => {
                        return Err(
                            "`escalate.to` is for up to 50 messages, and no groups".to_owned()
                        );
                    }
                }
            }
        }
        intents.retain(|intent| self.planned.insert(intent.id));
        self.plan.tasks.extend(intents.into_iter().map(|intent| Task::Message(Box::new(intent))));
        Ok(())
    }

    /// The event's own choice, or else the tenant's, or else the rule's.
    fn channels(&mut self, rule: &Rule) -> Result<Vec<Channel>, String> {
        let chosen = match self.event.attributes.get("channels") {
            Some(listed) => Some(Channel::list(listed)?),
            None => self.context.tenant.and_then(|tenant| {
                tenant.channels_for(self.event.head.declared_type(), &rule.name)
            }),
        };
        let mut channels = chosen.unwrap_or_else(|| rule.channels.clone());
        channels.retain(|&channel| {
            let lacking = rule.wording.lacks(channel);
            if let Some(part) = lacking {
                self.note(
                    rule,
                    &format!("it has no `{}`, which {} needs", part.name(), name_of(channel)),
                    false,
                );
            }
            lacking.is_none()
        });
        if channels.is_empty() {
            self.note(rule, "an override leaves it no channel", true);
        }
        Ok(channels)
    }

    fn named(&mut self, rule: &Rule, to: &Expression) -> Result<Vec<Named>, String> {
        let (listed, to) = (list_of(to, &self.scope)?, to.source());
        if listed.is_empty() {
            self.note(rule, &format!("`{to}` is empty"), false);
        }
        let mut named = Vec::with_capacity(listed.len());
        for (index, json) in listed.iter().enumerate() {
            match audience(json) {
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
