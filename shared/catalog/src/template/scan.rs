//! Things about a template's source that the engine does not tell.

use std::sync::Arc;

use minijinja::{ErrorKind, Value};
use tocsin_domain::text::suggestion;

use super::{Partials, TemplateError, engine::ENGINE};

/// The code inside a template's tags, token by token: dotted names, quoted strings, single marks.
fn tokens(source: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
    let (mut tokens, mut rest) = (Vec::new(), source);
    while let Some(start) =
        rest.match_indices('{').find(|(at, _)| rest[at + 1..].starts_with(['{', '%']))
    {
        let close = if rest[start.0 + 1..].starts_with('{') { "}}" } else { "%}" };
        rest = rest[start.0 + 2..].trim_start();
        while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with(close)) {
            let length = match first {
                '"' | '\'' => rest[1..].find(first).map_or(rest.len(), |end| end + 2),
                _ if is_name(first) => rest.find(|c| !is_name(c)).unwrap_or(rest.len()),
                _ => first.len_utf8(),
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
        tokens.push("}}");
    }
    tokens
}

/// The paths that stand beside `<` or `>`, unless a quoted string is on the other side.
pub(super) fn compared(source: &str) -> Arc<[String]> {
    let mut tokens = tokens(source);
    tokens.dedup_by(|next, mark| *next == "=" && matches!(*mark, "<" | ">"));
    let is_ordering = |three: &&[&str]| {
        matches!(three[1], "<" | ">") && !three.iter().any(|t| t.starts_with(['"', '\'']))
    };
    let operands = tokens.windows(3).filter(is_ordering).flat_map(|three| [three[0], three[2]]);
    operands.map(str::to_owned).collect()
}

/// The engine looks a filter up only when it gets there.
pub(super) fn check_filters(source: &str) -> Result<(), TemplateError> {
    let tokens = tokens(source);
    let is_unknown = |name: &&str| {
        let applied = ENGINE.empty_state().apply_filter(name, &[Value::from("")]);
        applied.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter)
    };
    match tokens.windows(2).filter(|pair| pair[0] == "|").map(|pair| pair[1]).find(is_unknown) {
        Some(name) if !tokens.contains(&"raw") => {
            let at = name.as_ptr().addr() - source.as_ptr().addr();
            Err(TemplateError {
                range: Some(at..at + name.len()),
                ..TemplateError::new(format!("unknown filter `{name}`"))
            })
        }
        _ => Ok(()),
    }
}

/// Likewise a partial.
pub(super) fn check_partials(source: &str, partials: &Partials) -> Result<(), TemplateError> {
    let tokens = tokens(source);
    let is_use = |pair: &&[&str]| {
        matches!(pair[0], "extends" | "include" | "import" | "from")
            && pair[1].starts_with(['"', '\''])
    };
    let mut names = tokens.windows(2).filter(is_use).map(|pair| pair[1].trim_matches(['"', '\'']));
    match names.find(|name| !partials.contains_key(*name)) {
        Some(name) if !tokens.contains(&"missing") => {
            let hint = suggestion(name, partials.keys().map(String::as_str));
            Err(TemplateError::new(format!("there is no `templates/{name}`{hint}")))
        }
        _ => Ok(()),
    }
}
