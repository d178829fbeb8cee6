//! Templates and expressions.
//!
//! Printing a missing or null value is an error that names it. Values keep their digits and
//! characters, and are escaped once, for the [`Part`] they land in.

mod engine;
mod filters;
pub mod markdown;
mod rendered;
mod scan;
mod scope;
pub(crate) mod slack;
#[cfg(test)]
mod tests;
mod value;

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use engine::ENGINE;
pub use filters::Style;
use minijinja::{Environment, ErrorKind, Value};
pub use scope::{Partials, TemplateScope};
use serde::{Deserialize, Serialize};
use tocsin_domain::{
    content::{Part, TemplateSource},
    json::Json,
};
use value::{Evaluation, evaluating, json_of};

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
        // An error in a partial comes wrapped in one about including it.
        let inner = std::iter::successors(Some(error), |error| {
            std::error::Error::source(*error)?.downcast_ref()
        });
        let error = inner.last().unwrap_or(error);
        let source = error.template_source().unwrap_or(source);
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

/// An expression, compiled on first use.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Expression {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Result<minijinja::Expression<'static, 'static>, TemplateError>>,
    #[serde(skip)]
    compared: OnceLock<Arc<[String]>>,
}

impl Expression {
    pub fn new(source: String) -> Self {
        Expression { source, compiled: OnceLock::new(), compared: OnceLock::new() }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Compiles it, and returns the variables it reads, as dotted paths.
    pub fn check(&self) -> Result<Vec<String>, TemplateError> {
        let variables = self.compile()?.undeclared_variables(true);
        scan::check_filters(&self.as_template())
            .map_err(|error| TemplateError { range: None, ..error })?;
        Ok(without_globals(variables))
    }

    fn as_template(&self) -> String {
        format!("{{% {} %}}", self.source)
    }

    /// Its value; null if that is missing.
    pub fn evaluate(&self, scope: &TemplateScope) -> Result<Json, TemplateError> {
        self.run(scope, json_of)
    }

    pub fn holds(&self, scope: &TemplateScope) -> Result<bool, TemplateError> {
        self.run(scope, |value| Ok(value.is_true()))
    }

    fn run<T>(
        &self,
        scope: &TemplateScope,
        read: impl FnOnce(&Value) -> Result<T, minijinja::Error>,
    ) -> Result<T, TemplateError> {
        let compiled = self.compile()?;
        let compared = self.compared.get_or_init(|| scan::compared(&self.as_template()));
        let (result, _) = evaluating(Evaluation::new(scope, compared), || {
            read(&compiled.eval(scope.variables(&self.source))?)
        });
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

/// A template, compiled on first use.
#[derive(Clone, Serialize, Deserialize)]
pub struct Template {
    pub part: Part,
    /// In lower case, with hyphens. `None` is the default.
    pub locale: Option<String>,
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Result<Environment<'static>, TemplateError>>,
    #[serde(skip)]
    compared: OnceLock<Arc<[String]>>,
}

impl From<TemplateSource> for Template {
    fn from(TemplateSource { part, locale, source }: TemplateSource) -> Self {
        Template { locale, ..Template::new(part, source) }
    }
}

impl Template {
    pub fn to_source(&self) -> TemplateSource {
        TemplateSource { part: self.part, locale: self.locale.clone(), source: self.source.clone() }
    }

    pub fn new(part: Part, source: String) -> Self {
        Template {
            part,
            locale: None,
            source,
            compiled: OnceLock::new(),
            compared: OnceLock::new(),
        }
    }

    /// Compiles it, and returns the variables it reads, as dotted paths.
    pub fn check(&self, partials: &Partials) -> Result<Vec<String>, TemplateError> {
        let variables = self.compile(Some(partials))?.undeclared_variables(true);
        scan::check_filters(&self.source)?;
        scan::check_partials(&self.source, partials)?;
        Ok(without_globals(variables))
    }

    /// Rendering reports any error.
    pub fn prepare(&self, partials: &Partials) {
        let _ = self.compile(Some(partials));
    }

    pub fn render(&self, scope: &TemplateScope) -> Result<String, TemplateError> {
        self.finish(self.render_with_tokens(scope)?.0)
    }

    /// Also returns the values that the tokens in Markdown stand for.
    fn render_with_tokens(
        &self,
        scope: &TemplateScope,
    ) -> Result<(String, Vec<String>), TemplateError> {
        let template = self.compile(scope.partials)?;
        let sources = || {
            scope.partials.into_iter().flat_map(|partials| partials.values()).chain([&self.source])
        };
        let compared = self
            .compared
            .get_or_init(|| sources().flat_map(|source| scan::compared(source).to_vec()).collect());
        let render = |tripwires| {
            evaluating(Evaluation::new(scope, compared).with_tripwires(tripwires), || {
                template.render(scope.variables(&self.source))
            })
        };
        let (text, evaluation) = render(false);
        let text = text.map_err(|error| TemplateError::from_engine(&error, &self.source))?;

        // `~` and most filters turn null into the word "None" without passing the formatter. If
        // the same text comes out with tripwires in place of nulls, and one trips, that happened.
        let says_none = |text: &String| text.to_ascii_lowercase().contains("none");
        if evaluation.last_null.is_some()
            && (says_none(&text) || evaluation.tokens.iter().any(says_none))
        {
            let (again, second) = render(true);
            if let Some(name) = second.tripped.filter(|_| again.is_ok_and(|again| again == text)) {
                return Err(TemplateError::new(format!("`{name}` is null")));
            }
        }
        Ok((text, evaluation.tokens))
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
            _ => Ok(text),
        }
    }

    /// With the partials that it is first given, which are those of the catalog that holds it.
    fn compile(
        &self,
        partials: Option<&Partials>,
    ) -> Result<minijinja::Template<'_, '_>, TemplateError> {
        let describe = |error| TemplateError::from_engine(&error, &self.source);
        let engine = self.compiled.get_or_init(|| {
            let mut engine = rendered::engine_for(self.part).clone();
            let (escape, partials) =
                (engine::escape_for(self.part), partials.cloned().unwrap_or_default());
            // A partial is escaped for the place it lands in, whatever its file is called.
            engine.set_auto_escape_callback(move |_| escape.clone());
            engine.set_loader(move |name| Ok(partials.get(name).cloned()));
            engine
                .add_template_owned(self.part.to_string(), self.source.clone())
                .map_err(describe)?;
            Ok(engine)
        });
        engine.as_ref().map_err(Clone::clone)?.get_template(self.part.into()).map_err(describe)
    }
}

fn without_globals(variables: impl IntoIterator<Item = String>) -> Vec<String> {
    let is_global = |path: &String| ENGINE.globals().any(|(global, _)| global == path);
    let mut variables: Vec<_> = variables.into_iter().filter(|path| !is_global(path)).collect();
    variables.sort();
    variables
}
