//! The template engine, set up so that nothing blank or garbled gets printed.

use std::sync::LazyLock;

use minijinja::{
    AutoEscape, Environment, Error, Output, State, UndefinedBehavior, Value, escape_formatter,
    value::ValueKind,
};

use super::value::{is_absent, json_of, null_printed, text_of};

/// Enough to loop over every element of the largest payload several times.
const FUEL: u64 = 20_000_000;

pub(super) static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    // Strict, except that `{% if data.optional %}` may ask about a missing value.
    engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    engine.set_debug(true);
    engine.set_fuel(Some(FUEL));
    engine.set_auto_escape_callback(|name| match name {
        "html" => AutoEscape::Html,
        "json" => AutoEscape::Json,
        _ => AutoEscape::None,
    });
    engine.set_formatter(print);
    engine.add_test("none", |value: &Value| is_absent(value));
    engine.add_filter("default", default);
    engine.add_filter("d", default);
    engine.add_filter("string", string);
    engine.add_filter("join", join);
    engine.add_filter("tojson", to_json);
    engine
});

fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    match value.kind() {
        // Only an inline `if` without an `else` gets this far.
        ValueKind::Undefined => Ok(()),
        ValueKind::None => Err(null_printed()),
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

fn string(state: &mut State, value: &Value) -> Result<String, Error> {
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
    let json = json_of(value)?.to_string();
    let is_json = *state.auto_escape() == AutoEscape::Json;
    Ok(if is_json { Value::from_safe_string(json) } else { json.into() })
}
