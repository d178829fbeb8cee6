//! Reads one `[[notify]]` table.

use std::collections::BTreeMap;

use serde::Deserialize;
use tocsin_catalog::{
    event_type::{DigestRule, Escalation, Rule, Templates, ThrottleRule},
    template::{Expression, Style, Template},
};
use tocsin_domain::{
    calendar::Calendar,
    channel::Channel,
    content::Part,
    message::Closing,
    text::suggestion,
    time::{Delay, Period},
};
use toml::Spanned;

use super::event_file::{Reader, Text};

/// The most template text in one rule, in bytes. A rule's templates must fit in a table item.
const MAX_WORDING: usize = 300 * 1024;

const MAX_THROTTLE: usize = 1000;

type Source = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NotifyTable {
    pub name: Spanned<String>,
    to: Source,
    channels: Spanned<Vec<Channel>>,
    when: Option<Source>,
    except: Option<Source>,
    category: Option<Spanned<String>>,
    #[serde(default)]
    urgent: bool,
    #[serde(default)]
    on_unknown: OnUnknown,
    delay: Option<Delay>,
    send_at: Option<Source>,
    expires: Option<Period>,
    cancel_key: Option<Source>,
    digest: Option<Spanned<DigestTable>>,
    pub unless_read: Option<Spanned<String>>,
    throttle: Option<ThrottleRule<Source>>,
    #[serde(default)]
    fallback: Vec<Channel>,
    escalate: Option<Escalation<Source>>,
    // Repeated from `Words`, since flattening would lose the spans.
    subject: Option<Spanned<Text>>,
    body: Option<Spanned<Text>>,
    html: Option<Spanned<Text>>,
    markdown: Option<Spanned<Text>>,
    json: Option<Spanned<Text>>,
    slack: Option<Spanned<Text>>,
    #[serde(default)]
    locales: BTreeMap<String, Words>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Words {
    subject: Option<Spanned<Text>>,
    body: Option<Spanned<Text>>,
    html: Option<Spanned<Text>>,
    markdown: Option<Spanned<Text>>,
    json: Option<Spanned<Text>>,
    slack: Option<Spanned<Text>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DigestTable {
    window: Option<Period>,
    at: Option<String>,
    days: Option<Vec<String>>,
    key: Option<Source>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OnUnknown {
    #[default]
    Retry,
    Fail,
}

impl Reader<'_> {
    pub fn rule(&mut self, table: NotifyTable) -> Rule {
        let NotifyTable { subject, body, html, markdown, json, slack, .. } = table;
        let mut templates =
            self.templates(None, Words { subject, body, html, markdown, json, slack });
        for (locale, words) in table.locales {
            templates.extend(self.templates(Some(Style::new(Some(&locale), None).locale), words));
        }
        if let Some(name) = table
            .category
            .as_ref()
            .filter(|name| !self.settings.categories.contains_key(name.get_ref()))
        {
            let hint =
                suggestion(name.get_ref(), self.settings.categories.keys().map(String::as_str));
            self.fault(name.span(), format!("tocsin.toml has no category `{name}`{hint}"));
        }

        let (name_at, channels_at) = (table.name.span(), table.channels.span());
        let (when, condition) = match table.when.map(|when| self.condition(when)) {
            Some(when) if reads_recipient(&when) => (None, Some(when)),
            when => (when, None),
        };
        let rule = Rule {
            name: self.name("name", table.name),
            to: self.expression(table.to),
            when,
            condition,
            unless_read: table.unless_read.map(Spanned::into_inner),
            except: self.optional(table.except),
            send_at: self.optional(table.send_at),
            cancel_key: self.optional(table.cancel_key),
            digest: table.digest.and_then(|digest| self.digest(digest)),
            throttle: table.throttle.map(|ThrottleRule { limit, per, key }| ThrottleRule {
                limit,
                per,
                key: self.optional(key),
            }),
            escalate: table.escalate.map(|Escalation { after, channels, to }| Escalation {
                after,
                channels,
                to: self.optional(to),
            }),
            channels: table.channels.into_inner(),
            at_most_once: table.on_unknown == OnUnknown::Fail,
            templates: Templates(templates),
            category: table.category.map(Spanned::into_inner),
            urgent: table.urgent,
            delay: table.delay,
            expires: table.expires,
            fallback: table.fallback,
        };
        for problem in self.channel_problems(&rule) {
            self.fault(channels_at.clone(), problem);
        }
        if let Some(problem) = other_problem(&rule) {
            self.fault(name_at, problem);
        }
        rule
    }

    fn digest(&mut self, table: Spanned<DigestTable>) -> Option<DigestRule> {
        let span = table.span();
        let DigestTable { window, at, days, key } = table.into_inner();
        let closing = match (window, at, days) {
            (Some(window), None, None) => Closing::After(window),
            (None, Some(_), Some(days)) if days.is_empty() => {
                self.fault(span, "`days` is empty; leave it out to send every day");
                return None;
            }
            (None, Some(at), days) => {
                let calendar = Calendar::new(&at, &days.unwrap_or_default());
                Closing::At(calendar.map_err(|problem| self.fault(span, problem)).ok()?)
            }
            _ => {
                self.fault(span, "a digest has either a `window`, or an `at` and perhaps `days`");
                return None;
            }
        };
        Some(DigestRule { closing, key: self.optional(key) })
    }

    fn optional(&mut self, source: Option<Source>) -> Option<Expression> {
        source.map(|source| self.expression(source))
    }

    fn templates(&mut self, locale: Option<String>, words: Words) -> Vec<Template> {
        let parts = [
            (Part::Subject, words.subject),
            (Part::Body, words.body),
            (Part::Html, words.html),
            (Part::Markdown, words.markdown),
            (Part::Json, words.json),
            (Part::Slack, words.slack),
        ];
        let mut templates: Vec<_> =
            parts.into_iter().filter_map(|(part, text)| Some(self.template(part, text?))).collect();
        templates.iter_mut().for_each(|template| template.locale = locale.clone());
        templates
    }

    fn channel_problems(&self, rule: &Rule) -> Vec<String> {
        let mut problems = Vec::from_iter(
            rule.channels.is_empty().then(|| "a rule needs at least one channel".to_owned()),
        );
        for channel in rule.all_channels().collect::<std::collections::BTreeSet<_>>() {
            problems.extend(
                rule.templates
                    .lacks(channel)
                    .map(|part| format!("the {} channel needs a `{}`", channel, part)),
            );
            if channel == Channel::Email && self.settings.email.from.is_none() {
                problems.push("email needs `from` under `[email]` in tocsin.toml".to_owned());
            }
        }
        problems
    }
}

fn other_problem(rule: &Rule) -> Option<String> {
    if rule.delay.is_some_and(Delay::is_negative) && rule.send_at.is_none() {
        Some("a negative `delay` counts back from `send_at`, which this rule lacks".to_owned())
    } else if rule
        .throttle
        .as_ref()
        .is_some_and(|throttle| !(1..=MAX_THROTTLE).contains(&throttle.limit))
    {
        Some(format!("a throttle's `limit` is from 1 to {MAX_THROTTLE}"))
    } else if serde_json::to_string(&rule.templates).is_ok_and(|stored| stored.len() > MAX_WORDING)
    {
        Some(format!("this rule's templates exceed {MAX_WORDING} bytes"))
    } else {
        None
    }
}

pub(super) fn reads_recipient(expression: &Expression) -> bool {
    expression
        .check()
        .is_ok_and(|paths| paths.iter().any(|it| it.split('.').next() == Some("recipient")))
}
