//! Reads one `event.toml`, with the schemas and templates beside it.

use std::{collections::BTreeMap, ops::Range, path::Path};

use serde::Deserialize;
use toml::Spanned;

use super::{entries, file_name};
use crate::{
    catalog::{
        EventType, Fault, Ordering, Rule, Settings, Wording, event_type::Schema, fault::File,
    },
    channel::Channel,
    template::{Expression, Part, Template, TemplateError},
    text::{check_name, name_of, suggestion},
};

/// The most template text in one rule, in bytes. A rule's wording must fit in a table item.
const MAX_WORDING: usize = 300 * 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EventFile {
    r#type: Spanned<String>,
    source: Spanned<String>,
    order: Option<OrderTable>,
    #[serde(default)]
    notify: Vec<NotifyTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OrderTable {
    key: Spanned<String>,
    sequence: Spanned<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NotifyTable {
    name: Spanned<String>,
    to: Spanned<String>,
    channels: Spanned<Vec<Channel>>,
    when: Option<Spanned<String>>,
    #[serde(default)]
    on_unknown: OnUnknown,
    subject: Option<Spanned<Text>>,
    body: Option<Spanned<Text>>,
    html: Option<Spanned<Text>>,
    json: Option<Spanned<Text>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OnUnknown {
    #[default]
    Retry,
    Fail,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a string or { file = \"name\" }")]
enum Text {
    Inline(String),
    File { file: String },
}

pub(super) fn read(
    folder: &Path,
    settings: &Settings,
    faults: &mut Vec<Fault>,
) -> Option<(File, EventType)> {
    let parsed = File::read(&folder.join("event.toml")).and_then(|file| Ok((file.toml()?, file)));
    let (table, file) = parsed.map_err(|fault| faults.push(fault)).ok()?;
    let event_type = Reader { folder, file: &file, settings, faults }.event_type(table);
    Some((file, event_type))
}

struct Reader<'a> {
    folder: &'a Path,
    file: &'a File,
    settings: &'a Settings,
    faults: &'a mut Vec<Fault>,
}

impl Reader<'_> {
    fn event_type(&mut self, table: EventFile) -> EventType {
        let source = table.source.get_ref();
        if !self.settings.sources.contains_key(source) {
            let hint = suggestion(source, self.settings.sources.keys().map(String::as_str));
            self.fault(table.source.span(), format!("tocsin.toml has no source `{source}`{hint}"));
        }
        let mut rules: Vec<Rule> = Vec::new();
        for notify in table.notify {
            if rules.iter().any(|rule| rule.name == *notify.name.get_ref()) {
                self.fault(notify.name.span(), "another rule of this type has the same name");
            }
            rules.push(self.rule(notify));
        }
        EventType {
            name: self.name("type", table.r#type),
            source: self.name("source", table.source),
            schemas: self.schemas(),
            order: table.order.map(|order| Ordering {
                key: self.expression(order.key),
                sequence: self.expression(order.sequence),
            }),
            rules,
        }
    }

    fn rule(&mut self, table: NotifyTable) -> Rule {
        let parts = [
            (Part::Subject, table.subject),
            (Part::Body, table.body),
            (Part::Html, table.html),
            (Part::Json, table.json),
        ];
        let templates =
            parts.into_iter().filter_map(|(part, text)| Some(self.template(part, text?)));
        let wording = Wording(templates.collect());
        if serde_json::to_string(&wording).is_ok_and(|stored| stored.len() > MAX_WORDING) {
            let problem = format!("this rule's templates exceed {MAX_WORDING} bytes");
            self.fault(table.name.span(), problem);
        }
        self.check_channels(&table.channels, &wording);
        Rule {
            name: self.name("name", table.name),
            to: self.expression(table.to),
            when: table.when.map(|when| self.expression(when)),
            channels: table.channels.into_inner(),
            at_most_once: table.on_unknown == OnUnknown::Fail,
            wording,
        }
    }

    fn check_channels(&mut self, channels: &Spanned<Vec<Channel>>, wording: &Wording) {
        if channels.get_ref().is_empty() {
            self.fault(channels.span(), "a rule needs at least one channel");
        }
        for &channel in channels.get_ref() {
            if let Some(part) = wording.lacks(channel) {
                let problem = format!("the {} channel needs a `{}`", name_of(channel), part.name());
                self.fault(channels.span(), problem);
            }
            if channel == Channel::Email && self.settings.email.from.is_none() {
                self.fault(channels.span(), "email needs `from` under `[email]` in tocsin.toml");
            }
        }
    }

    fn name(&mut self, what: &str, name: Spanned<String>) -> String {
        if let Err(problem) = check_name(what, name.get_ref()) {
            self.fault(name.span(), problem);
        }
        name.into_inner()
    }

    fn expression(&mut self, source: Spanned<String>) -> Expression {
        let expression = Expression::new(source.get_ref().clone());
        if let Some((problem, _)) = first_problem(expression.check(), source.get_ref()) {
            let braces = source.get_ref().trim_start().starts_with("{{");
            let hint = if braces { "; an expression is written without {{ }}" } else { "" };
            self.fault(source.span(), format!("{problem}{hint}"));
        }
        expression
    }

    fn template(&mut self, part: Part, text: Spanned<Text>) -> Template {
        let span = text.span();
        let (source, own_file) = match text.into_inner() {
            Text::Inline(source) => (source, None),
            Text::File { file } => match File::read(&self.folder.join(&file)) {
                Ok(file) => (file.text.to_string(), Some(file)),
                Err(fault) => {
                    self.fault(span.clone(), format!("{file}: {}", fault.message));
                    (String::new(), None)
                }
            },
        };
        let template = Template::new(part, source.clone());
        if let Some((problem, within)) = first_problem(template.check(), &source) {
            self.faults.push(match own_file {
                Some(file) => file.fault(within, problem),
                // Exact unless TOML escapes made the string differ from its spelling.
                None => match self.file.text[span.clone()].find(&source) {
                    Some(at) => {
                        let start = span.start + at;
                        self.file.fault(start + within.start..start + within.end, problem)
                    }
                    None => self.file.fault(span, problem),
                },
            });
        }
        template
    }

    fn schemas(&mut self) -> BTreeMap<u32, Schema> {
        let mut schemas = BTreeMap::new();
        for path in entries(self.folder) {
            let name = file_name(&path).to_lowercase();
            let Some(stem) = name.strip_suffix("schema.json") else { continue };
            let read = File::read(&path).and_then(|file| {
                let version =
                    stem.strip_prefix('v').and_then(|v| v.strip_suffix('.')?.parse().ok());
                let unnamed = || file.fault(0..0, "a schema is named like v1.schema.json");
                let schema = Schema::new(file.json()?)
                    .map_err(|problem| file.fault(0..0, format!("not a usable schema: {problem}")));
                Ok((version.ok_or_else(unnamed)?, schema?))
            });
            match read {
                Ok((version, schema)) => drop(schemas.insert(version, schema)),
                Err(fault) => self.faults.push(fault),
            }
        }
        schemas
    }

    fn fault(&mut self, span: Range<usize>, message: impl Into<String>) {
        self.faults.push(self.file.fault(span, message));
    }
}

/// A syntax error, or else a variable that will never be there.
fn first_problem(
    checked: Result<Vec<String>, TemplateError>,
    source: &str,
) -> Option<(String, Range<usize>)> {
    const KNOWN: [&str; 3] = ["data", "event", "recipient"];
    match checked {
        Err(error) => Some((error.problem, error.range.unwrap_or(0..0))),
        Ok(variables) => {
            let name =
                variables.into_iter().filter(|name| !KNOWN.contains(&name.as_str())).min()?;
            let hint = Some(suggestion(&name, KNOWN)).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!("; did you mean `data.{name}`?"));
            let at = source.find(&name).unwrap_or(0);
            Some((format!("unknown variable `{name}`{hint}"), at..at + name.len()))
        }
    }
}
