//! Templates and expressions.
//!
//! Printing a missing or null value is an error that names it. Values keep their digits and
//! characters, and are escaped once, for the [`Part`] they land in.

mod engine;
#[cfg(test)]
mod tests;
mod value;

use std::{ops::Range, sync::OnceLock};

use engine::ENGINE;
use minijinja::{Environment, ErrorKind, Value};
use serde::{Deserialize, Serialize};
use value::{json_of, traced, value_of};

use crate::{event::Event, json::Json, recipient::Recipient};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct TemplateError {
    pub problem: String,
    /// Whether the trouble is that a value is not there.
    pub missing: bool,
    /// Where in the source.
    pub range: Option<Range<usize>>,
}

impl TemplateError {
    fn new(problem: String) -> Self {
        TemplateError { problem, missing: false, range: None }
    }

    fn from_engine(error: &minijinja::Error, source: &str) -> Self {
        let missing = error.kind() == ErrorKind::UndefinedError;
        let place = error.range().and_then(|range| source.get(range));
        let problem = match (error.detail(), place) {
            (Some(detail), _) if missing || error.kind() == ErrorKind::SyntaxError => detail.into(),
            (None, Some(place)) if missing => format!("`{place}` is undefined"),
            (Some(detail), Some(place)) if !detail.contains(place) => {
                format!("{detail}, in `{place}`")
            }
            (Some(detail), _) => detail.to_owned(),
            (None, _) => error.kind().to_string(),
        };
        TemplateError { problem, missing, range: error.range() }
    }
}

/// What templates and expressions can see.
pub struct Scope<'a> {
    pub event: &'a Event,
    pub recipient: Option<&'a Recipient>,
}

impl Scope<'_> {
    /// Builds only the variables that `source` mentions.
    fn variables(&self, source: &str) -> Value {
        let mut variables = vec![("data", value_of(&self.event.data, || "data".into()))];
        if source.contains("event") {
            variables.push(("event", value_of(&self.event.to_json(), || "event".into())));
        }
        if let Some(recipient) = self.recipient.filter(|_| source.contains("recipient")) {
            variables.push(("recipient", minijinja::value::Serde(recipient).into()));
        }
        Value::from_pairs(variables)
    }
}

/// An expression, compiled on first use.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Expression {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Result<minijinja::Expression<'static, 'static>, TemplateError>>,
}

impl Expression {
    pub fn new(source: String) -> Self {
        Expression { source, compiled: OnceLock::new() }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Compiles it, and returns the names of the variables it reads.
    pub fn check(&self) -> Result<Vec<String>, TemplateError> {
        Ok(self.compile()?.undeclared_variables(false).into_iter().collect())
    }

    /// Its value; null if that is missing.
    pub fn evaluate(&self, scope: &Scope) -> Result<Json, TemplateError> {
        self.run(scope, json_of)
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, TemplateError> {
        self.run(scope, |value| Ok(value.is_true()))
    }

    fn run<T>(
        &self,
        scope: &Scope,
        read: impl FnOnce(&Value) -> Result<T, minijinja::Error>,
    ) -> Result<T, TemplateError> {
        let compiled = self.compile()?;
        let (result, _) = traced(false, || read(&compiled.eval(scope.variables(&self.source))?));
        result.map_err(|error| TemplateError::from_engine(&error, &self.source))
    }

    fn compile(&self) -> Result<&minijinja::Expression<'static, 'static>, TemplateError> {
        let compile = || {
            let compiled = ENGINE.compile_expression_owned(self.source.clone());
            compiled.map_err(|error| TemplateError::from_engine(&error, &self.source))
        };
        self.compiled.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}

/// The place that a template's output lands in, which decides how values are escaped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Subject,
    Body,
    Html,
    Json,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Part::Subject => "subject",
            Part::Body => "body",
            Part::Html => "html",
            Part::Json => "json",
        }
    }
}

/// A template, compiled on first use.
#[derive(Clone, Serialize, Deserialize)]
pub struct Template {
    pub part: Part,
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Result<Environment<'static>, TemplateError>>,
}

impl Template {
    pub fn new(part: Part, source: String) -> Self {
        Template { part, source, compiled: OnceLock::new() }
    }

    /// Compiles it, and returns the names of the variables it reads.
    pub fn check(&self) -> Result<Vec<String>, TemplateError> {
        let is_global = |name: &String| ENGINE.globals().any(|(global, _)| global == name);
        let variables = self.compile()?.undeclared_variables(false).into_iter();
        Ok(variables.filter(|name| !is_global(name)).collect())
    }

    pub fn render(&self, scope: &Scope) -> Result<String, TemplateError> {
        let template = self.compile()?;
        let render =
            |tripwires| traced(tripwires, || template.render(scope.variables(&self.source)));
        let (text, trace) = render(false);
        let text = text.map_err(|error| TemplateError::from_engine(&error, &self.source))?;

        // `~` and most filters turn null into the word "None" without passing the formatter. If
        // the same text comes out with tripwires in place of nulls, and one trips, that happened.
        if trace.last_null.is_some() && text.to_ascii_lowercase().contains("none") {
            let (again, trace) = render(true);
            if let Some(name) = trace.tripped.filter(|_| again.is_ok_and(|again| again == text)) {
                return Err(TemplateError::new(format!("`{name}` is null")));
            }
        }
        self.finish(text)
    }

    fn finish(&self, text: String) -> Result<String, TemplateError> {
        if text.trim().is_empty() {
            return Err(TemplateError::new("the result is blank".to_owned()));
        }
        match self.part {
            Part::Subject => {
                let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
                let lines: Vec<_> = text.split(breaks).filter(|line| !line.is_empty()).collect();
                Ok(lines.join(" "))
            }
            Part::Json => match serde_json::from_str::<serde::de::IgnoredAny>(&text) {
                Ok(_) => Ok(text),
                Err(error) => Err(TemplateError::new(format!(
                    "the result is not JSON ({error}); values bring their own quotes"
                ))),
            },
            Part::Body | Part::Html => Ok(text),
        }
    }

    fn compile(&self) -> Result<minijinja::Template<'_, '_>, TemplateError> {
        let describe = |error| TemplateError::from_engine(&error, &self.source);
        let engine = self.compiled.get_or_init(|| {
            let mut engine = ENGINE.clone();
            engine.add_template_owned(self.part.name(), self.source.clone()).map_err(describe)?;
            Ok(engine)
        });
        engine.as_ref().map_err(Clone::clone)?.get_template(self.part.name()).map_err(describe)
    }
}
