//! The template engine, set up so that nothing blank or garbled gets printed.

use std::sync::LazyLock;

use minijinja::{
    AutoEscape, Environment, Error, Output, State, UndefinedBehavior, Value, escape_formatter,
    value::ValueKind,
};
use tocsin_domain::content::Part;

use super::{
    markdown::{CLOSE, OPEN},
    rendered, slack,
    value::{is_absent, json_of, null_printed, text_of, token_for},
};

/// Enough to loop over every element of the largest payload several times.
const FUEL: u64 = 20_000_000;

pub(super) static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    // Strict, except that `{% if data.optional %}` may ask about a missing value.
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine.set_debug(true);
    engine.set_fuel(Some(FUEL));
    engine.set_formatter(print);
    engine.add_test("none", |value: &Value| is_absent(value));
    engine.add_filter("default", default);
    engine.add_filter("d", default);
    engine.add_filter("string", string);
    engine.add_filter("join", join);
    engine.add_filter("tojson", to_json);
    super::filters::add_to(&mut engine);
    engine
});

pub(super) fn escape_for(part: Part) -> AutoEscape {
    match part {
        Part::Subject | Part::Body => AutoEscape::None,
        Part::Html => AutoEscape::Html,
        Part::Json => AutoEscape::Json,
        Part::Markdown | Part::Slack => AutoEscape::Custom(part.to_string().into()),
    }
}

fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    match value.kind() {
        // Only an inline `if` without an `else` gets this far.
        ValueKind::Undefined => Ok(()),
        ValueKind::None => Err(null_printed()),
        _ if let (AutoEscape::Custom(part), false) = (state.auto_escape(), value.is_safe()) => {
            match part.as_ref() {
                "slack" => Ok(out.write_str(&slack::escape_value(&text_of(value)?))?),
                _ => Ok(write!(out, "{OPEN}{}{CLOSE}", token_for(text_of(value)?))?),
            }
        }
        ValueKind::String => escape_formatter(out, state, value),
        _ if *state.auto_escape() == AutoEscape::Json => Ok(write!(out, "{}", json_of(value)?)?),
        _ => escape_formatter(out, state, &text_of(value)?.into()),
    }
}

/// Unlike the built-in, this also covers null.
fn default(value: &Value, fallback: Option<Value>, also_if_false: Option<bool>) -> Value {
    if is_absent(value) || (also_if_false == Some(true) && !value.is_true()) {
        fallback.unwrap_or_else(|| "".into())
    } else {
        value.clone()
    }
}

pub(super) fn string(state: &mut State, value: &Value) -> Result<String, Error> {
    rendered::refuse(state, value)?;
    // Only the engine knows which lookup an undefined value came from.
    if value.is_undefined() { state.format(value.clone()) } else { text_of(value) }
}

fn join(state: &mut State, items: &Value, separator: Option<&str>) -> Result<String, Error> {
    if is_absent(items) {
        return string(state, items);
    }
    let items: Result<Vec<_>, _> = items.try_iter()?.map(|item| string(state, &item)).collect();
    Ok(items?.join(separator.unwrap_or_default()))
}

/// Prints null as `null`, so it is the way to pass an optional value on.
fn to_json(state: &State, value: &Value) -> Result<Value, Error> {
    rendered::refuse(state, value)?;
    let json = json_of(value)?.to_string();
    let is_json = *state.auto_escape() == AutoEscape::Json;
    Ok(if is_json { Value::from_safe_string(json) } else { json.into() })
}
