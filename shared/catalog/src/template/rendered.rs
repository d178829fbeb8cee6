//! Keeps filters from garbling text that is already rendered: what a macro or a block made. Its
//! values are escaped or, in Markdown, are tokens, and a filter would work on those.

use std::sync::LazyLock;

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, State, Value,
    value::{Rest, ValueOrKwargs},
};
use tocsin_domain::content::Part;

use super::engine::ENGINE;

pub(super) const GARBLES: &str =
    "this would garble text that is already rendered; apply it to the values inside";

/// The built-in filters that rewrite text, and take rendered HTML for plain text.
const BLIND: [&str; 6] = ["title", "urlencode", "split", "lines", "int", "float"];
/// Those that know rendered HTML, but no other kind.
const KNOW_HTML: [&str; 5] = ["upper", "lower", "capitalize", "replace", "format"];

pub(super) fn engine_for(part: Part) -> &'static Environment<'static> {
    static HTML: LazyLock<Environment> = LazyLock::new(|| guarding(BLIND));
    static OTHER: LazyLock<Environment> =
        LazyLock::new(|| guarding(BLIND.into_iter().chain(KNOW_HTML)));
    match part {
        Part::Subject | Part::Body | Part::Json => &ENGINE,
        Part::Html => &HTML,
        Part::Markdown | Part::Slack => &OTHER,
    }
}

fn guarding(filters: impl IntoIterator<Item = &'static str>) -> Environment<'static> {
    let mut engine = ENGINE.clone();
    for name in filters {
        engine.add_filter(name, move |state: &State, arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values();
            arguments.iter().try_for_each(|argument| refuse(state, argument))?;
            ENGINE.empty_state().apply_filter(name, &arguments)
        });
    }
    engine
}

pub(super) fn refuse(state: &State, argument: &Value) -> Result<(), Error> {
    match state.auto_escape() {
        AutoEscape::Html | AutoEscape::Custom(_) if argument.is_safe() => {
            Err(Error::new(ErrorKind::InvalidOperation, GARBLES))
        }
        _ => Ok(()),
    }
}
