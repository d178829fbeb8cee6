//! Reads one `event.toml`, with the schemas and templates beside it.

use std::{collections::BTreeMap, ops::Range, path::Path};

use serde::Deserialize;
use tocsin_catalog::{
    event_type::{EventType, Ordering, Rule, Schema, Upcast},
    settings::Settings,
    template::{Expression, Partials, Template, TemplateError},
};
use tocsin_domain::{
    content::Part,
    recipient::Recipient,
    text::{check_name, suggestion},
    time::Period,
};
use toml::Spanned;

use super::{
    Declaration, Fault, File, entries, file_name,
    rule_table::{NotifyTable, reads_recipient},
};

const VARIABLES: [&str; 6] = ["data", "event", "events", "recipient", "brand", "links"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EventFile {
    r#type: Spanned<String>,
    source: Spanned<String>,
    order: Option<OrderTable>,
    expect_every: Option<Period>,
    routing_key: Option<String>,
    #[serde(default)]
    sensitive: bool,
    recipient: Option<Spanned<String>>,
    #[serde(default)]
    cancels: Vec<Spanned<String>>,
    #[serde(default)]
    upcast: BTreeMap<Spanned<String>, Upcast>,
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
#[serde(untagged, deny_unknown_fields, expecting = "expected a string or { file = \"name\" }")]
pub(super) enum Text {
    Inline(String),
    File { file: String },
}

pub(super) fn read(
    folder: &Path,
    settings: &Settings,
    partials: &Partials,
    faults: &mut Vec<Fault>,
) -> Option<(Declaration, EventType)> {
    let parsed = File::read(&folder.join("event.toml")).and_then(|file| Ok((file.toml()?, file)));
    let (table, file) = parsed.map_err(|fault| faults.push(fault)).ok()?;
    let mut reader = Reader { folder, file: &file, settings, partials, faults, reads: Vec::new() };
    let event_type = reader.event_type(table);
    let (source, name, reads) = (event_type.source.clone(), event_type.name.clone(), reader.reads);
    Some((Declaration { source, name, folder: folder.to_owned(), file, reads }, event_type))
}

pub(super) struct Reader<'a> {
    folder: &'a Path,
    file: &'a File,
    pub settings: &'a Settings,
    partials: &'a Partials,
    faults: &'a mut Vec<Fault>,
    reads: Vec<(String, Fault)>,
}

impl Reader<'_> {
    fn event_type(&mut self, table: EventFile) -> EventType {
        let source = table.source.get_ref();
        if !self.settings.sources.contains_key(source) {
            let hint = suggestion(source, self.settings.sources.keys().map(String::as_str));
            self.fault(table.source.span(), format!("tocsin.toml has no source `{source}`{hint}"));
        }
        let mut rules: Vec<Rule> = Vec::new();
        let names: Vec<_> =
            table.notify.iter().map(|notify| notify.name.get_ref().clone()).collect();
        for notify in table.notify {
            let others =
                names.iter().filter(|name| *name != notify.name.get_ref()).map(String::as_str);
            if let Some(name) = notify
                .unless_read
                .as_ref()
                .filter(|it| others.clone().all(|other| other != it.get_ref()))
            {
                let hint = suggestion(name.get_ref(), others);
                self.fault(name.span(), format!("this type has no other rule `{name}`{hint}"));
            }
            if rules.iter().any(|rule| rule.name == *notify.name.get_ref()) {
                self.fault(notify.name.span(), "another rule of this type has the same name");
            }
            rules.push(self.rule(notify));
        }
        let schemas = self.schemas();
        EventType {
            name: self.name("type", table.r#type),
            source: self.name("source", table.source),
            upcasts: self.upcasts(table.upcast, &schemas),
            schemas,
            expect_every: table.expect_every,
            routing_key: table.routing_key,
            order: table.order.map(|order| Ordering {
                key: self.expression(order.key),
                sequence: self.expression(order.sequence),
            }),
            sensitive: table.sensitive,
            recipient: table.recipient.map(|recipient| self.expression(recipient)),
            cancels: table.cancels.into_iter().map(|key| self.expression(key)).collect(),
            rules,
        }
    }

    pub fn name(&mut self, what: &str, name: Spanned<String>) -> String {
        if let Err(problem) = check_name(what, name.get_ref()) {
            self.fault(name.span(), problem);
        }
        name.into_inner()
    }

    fn upcasts(
        &mut self,
        tables: BTreeMap<Spanned<String>, Upcast>,
        schemas: &BTreeMap<u32, Schema>,
    ) -> BTreeMap<u32, Upcast> {
        let mut upcasts = BTreeMap::new();
        for (name, upcast) in tables {
            if let Err(problem) = upcast.check() {
                self.fault(name.span(), problem);
            }
            let version = name.get_ref().strip_prefix('v').and_then(|digits| digits.parse().ok());
            match version.filter(|version| schemas.keys().skip(1).any(|known| known == version)) {
                Some(version) => drop(upcasts.insert(version, upcast)),
                None => self.fault(name.span(), "an upcast is named for the version it leads to, which needs a schema and an earlier one"),
            }
        }
        upcasts
    }

    /// One that is evaluated once for the event, before there is a recipient.
    pub fn expression(&mut self, source: Spanned<String>) -> Expression {
        let span = source.span();
        let expression = self.condition(source);
        if reads_recipient(&expression) {
            self.fault(span, "only `when` and templates can read `recipient`");
        }
        expression
    }

    pub fn condition(&mut self, source: Spanned<String>) -> Expression {
        let expression = Expression::new(source.get_ref().clone());
        if source.get_ref().trim_start().starts_with("{{") {
            self.fault(source.span(), "an expression is written without {{ }}");
        } else {
            self.check(expression.check(), source.get_ref(), &self.file.clone(), source.span());
        }
        expression
    }

    /// Reports a syntax error or a variable that will never be there, and notes what `data` must have.
    fn check(
        &mut self,
        checked: Result<Vec<String>, TemplateError>,
        source: &str,
        file: &File,
        span: Range<usize>,
    ) {
        // Exact unless TOML escapes made the string differ from its spelling.
        let fault = |within: Range<usize>, problem| match file.text[span.clone()].find(source) {
            Some(at) => {
                file.fault(span.start + at + within.start..span.start + at + within.end, problem)
            }
            None => file.fault(span.clone(), problem),
        };
        let at = |word: &str| source.find(word).map_or(0..0, |at| at..at + word.len());
        let paths = checked.unwrap_or_else(|error| {
            self.faults.push(fault(error.range.unwrap_or(0..0), error.problem));
            Vec::new()
        });
        for path in paths {
            let name = path.split('.').next().unwrap_or_default();
            if let Some(field) = path.strip_prefix("data.") {
                self.reads.push((field.to_owned(), fault(at(&path), String::new())));
            } else if let Some(field) =
                path.strip_prefix("recipient.").and_then(|rest| rest.split('.').next())
                && !Recipient::FIELDS.contains(&field)
            {
                let hint = suggestion(field, Recipient::FIELDS);
                self.faults.push(fault(at(&path), format!("a recipient has no `{field}`{hint}")));
            } else if !VARIABLES.contains(&name) {
                let hint = Some(suggestion(name, VARIABLES)).filter(|hint| !hint.is_empty());
                let hint = hint.unwrap_or_else(|| format!("; did you mean `data.{path}`?"));
                self.faults.push(fault(at(&path), format!("unknown variable `{name}`{hint}")));
            }
        }
    }

    pub fn template(&mut self, part: Part, text: Spanned<Text>) -> Template {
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
        let (file, span) =
            own_file.map_or((self.file.clone(), span), |file| (file, 0..source.len()));
        self.check(template.check(self.partials), &source, &file, span);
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

    pub fn fault(&mut self, span: Range<usize>, message: impl std::fmt::Display) {
        self.faults.push(self.file.fault(span, message));
    }
}
