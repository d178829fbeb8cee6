//! The rules for text that users supply.

/// The longest id, name or tenant, in bytes.
pub const MAX_NAME: usize = 512;

/// Each variant holds the name of the field.
#[derive(Debug, thiserror::Error)]
pub enum InvalidName {
    #[error("`{0}` is empty")]
    Empty(String),
    #[error("`{0}` is longer than {MAX_NAME} bytes")]
    TooLong(String),
    #[error("`{0}` contains a control character")]
    Control(String),
}

/// Checks that `value` can serve as an identifier in keys, headers and queue attributes.
pub fn check_name(field: &str, value: &str) -> Result<(), InvalidName> {
    if value.is_empty() {
        Err(InvalidName::Empty(field.to_owned()))
    } else if value.len() > MAX_NAME {
        Err(InvalidName::TooLong(field.to_owned()))
    } else if value.contains(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}')) {
        Err(InvalidName::Control(field.to_owned()))
    } else {
        Ok(())
    }
}

/// `text` cut to about `bytes`, with a mark where something was left out.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(bytes)])
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back());
    let Some(last) = last else { return pattern == name };
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let after = |rest: &'_ str, piece: &str| rest.find(piece).map(|at| at + piece.len());
    middle
        .and_then(|middle| {
            pieces.try_fold(middle, |rest, piece| Some(&rest[after(rest, piece)?..]))
        })
        .is_some()
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A "did you mean" for `word`, or nothing if no candidate is close.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|known| (strsim::jaro_winkler(&word, &known.to_lowercase()), known))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, known)| format!("; did you mean `{known}`?"))
        .unwrap_or_default()
}

/// An error with each of its causes.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// Whether `word` stands in `text` on its own, and not as part of a longer name.
pub fn mentions(text: &str, word: &str) -> bool {
    let (text, word) = (text.to_lowercase(), word.to_lowercase());
    let goes_on =
        |next: Option<char>| next.is_some_and(|c| c.is_alphanumeric() || "-_".contains(c));
    text.match_indices(&word).any(|(at, _)| {
        !goes_on(text[..at].chars().next_back()) && !goes_on(text[at + word.len()..].chars().next())
    })
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
