//! Prints data for people or, with `--json`, for programs.

use std::io::Write;

use serde::Serialize;
use serde_json::{Value, json};
use tocsin_domain::text::shorten;

/// The widest cell in a table, in characters.
const MAX_CELL: usize = 90;

/// One column of a table of `T`.
pub struct Column<T> {
    pub field: &'static str,
    pub value: fn(&T) -> Value,
}

/// Columns for the named fields of a type.
macro_rules! columns {
    ($row:ty: $($field:ident),+) => {
        &[$($crate::output::Column {
            field: stringify!($field),
            value: |row: &$row| serde_json::json!(row.$field),
        }),+]
    };
}
pub(crate) use columns;

impl<T> Column<T> {
    pub fn name(&self) -> &'static str {
        self.field.trim_start_matches("r#")
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn print(self, data: &impl Serialize, for_people: impl FnOnce() -> String) {
        print(&if self.json { format!("{:#}", json!(data)) } else { for_people() });
    }

    /// One field a line, and then those that are `texts`, whole.
    pub fn fields(self, data: &impl Serialize, texts: &[&str]) {
        let data = json!(data);
        self.print(&data, || {
            let fields = data.as_object().into_iter().flatten();
            let short =
                fields.filter(|(name, _)| !texts.contains(&name.as_str()) && *name != "html");
            let mut lines: Vec<_> =
                short.map(|(name, value)| format!("{name:13} {}", plain(value))).collect();
            for (name, text) in texts.iter().filter_map(|name| Some((name, data[name].as_str()?))) {
                lines.push(format!("\n── {name}"));
                lines.extend(text.lines().map(plain));
            }
            lines.join("\n")
        });
    }

    pub fn table<'a, T: Serialize + 'a>(
        self,
        rows: &[T],
        columns: impl IntoIterator<Item = &'a Column<T>>,
    ) {
        self.print(&rows, || table(rows, columns));
    }
}

/// A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// A value on one line. Control characters in users' text never reach the terminal.
pub fn plain(value: impl Serialize) -> String {
    let text = match json!(value) {
        Value::Null => return "-".to_owned(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    text.replace(char::is_control, " ")
}

pub fn table<'a, T: 'a>(rows: &[T], columns: impl IntoIterator<Item = &'a Column<T>>) -> String {
    if rows.is_empty() {
        return "None.".to_owned();
    }
    let columns = Vec::from_iter(columns);
    let heading = |column: &Column<T>| column.name().replace('_', " ").to_uppercase();
    let cell = |value: Value| shorten(&plain(value), MAX_CELL);
    let mut lines = vec![columns.iter().map(|column| heading(column)).collect::<Vec<_>>()];
    lines.extend(
        rows.iter().map(|row| columns.iter().map(|column| cell((column.value)(row))).collect()),
    );
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..columns.len()).filter_map(width).collect();
    let join = |line: &Vec<String>| {
        let cells = line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    lines.iter().map(join).collect::<Vec<_>>().join("\n")
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Drawn on standard error, and only if that is a terminal.
pub fn progress(total: usize) -> indicatif::ProgressBar {
    let style = indicatif::ProgressStyle::with_template("{bar:40} {pos}/{len} {eta}")
        .expect("a valid template");
    indicatif::ProgressBar::new(total as u64).with_style(style)
}
