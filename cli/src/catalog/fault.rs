//! Something wrong in a catalog, and where.

use std::{
    fmt,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::de::DeserializeOwned;
use tocsin_domain::text::{suggestion, without_bom};

#[derive(Debug, Clone)]
pub struct Fault {
    pub file: PathBuf,
    /// The file's text, which `span` indexes.
    pub text: Arc<str>,
    pub span: Range<usize>,
    pub message: String,
}

impl Fault {
    pub fn line(&self) -> usize {
        self.text[..self.text.floor_char_boundary(self.span.start)].matches('\n').count() + 1
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file.display(), self.line(), self.message)
    }
}

/// A catalog file, without a byte-order mark and with plain line ends.
#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    pub text: Arc<str>,
}

impl File {
    pub fn read(path: &Path) -> Result<File, Fault> {
        let file = |text: &str| File { path: path.to_owned(), text: text.into() };
        match std::fs::read_to_string(path) {
            Ok(text) => Ok(file(&without_bom(&text).replace("\r\n", "\n"))),
            Err(error) => Err(file("").fault(0..0, format!("cannot read this file: {error}"))),
        }
    }

    pub fn fault(&self, span: Range<usize>, message: impl fmt::Display) -> Fault {
        Fault {
            file: self.path.clone(),
            text: self.text.clone(),
            span,
            message: message.to_string(),
        }
    }

    /// A fault at the first mention of `word`.
    pub fn fault_at(&self, word: &str, message: impl fmt::Display) -> Fault {
        self.fault(self.text.find(word).map_or(0..0, |at| at..at + word.len()), message)
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        toml::from_str(&self.text)
            .map_err(|error| self.fault(error.span().unwrap_or(0..0), reword(error.message())))
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_str(&self.text).map_err(|error| {
            let lines = self.text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let at = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            let at = self.text.floor_char_boundary(at);
            self.fault(at..at, error.to_string())
        })
    }
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a suggestion, if one is close.
fn reword(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    let reworded = message.replace(" field `", " key `").replace(" variant `", " value `");
    let hint = match names.next() {
        Some(unknown) if message.starts_with("unknown ") => suggestion(unknown, names),
        _ => String::new(),
    };
    match reworded.split_once(", expected") {
        Some((problem, _)) if !hint.is_empty() => format!("{problem}{hint}"),
        _ => reworded,
    }
}
