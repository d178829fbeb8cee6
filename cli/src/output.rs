//! Prints data for people or, with `--json`, for programs.

use std::io::Write;

use serde_json::Value;

/// The widest cell in a table, in characters.
const MAX_CELL: usize = 90;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn print(self, data: &Value, for_people: impl FnOnce() -> String) {
        print(&if self.json { format!("{data:#}") } else { for_people() });
    }

    /// One field a line, and then those that are `texts`, whole.
    pub fn fields(self, data: &Value, texts: &[&str]) {
        self.print(data, || {
            let fields = data.as_object().into_iter().flatten();
            let short =
                fields.filter(|(name, _)| !texts.contains(&name.as_str()) && *name != "html");
            let mut lines: Vec<_> =
                short.map(|(name, value)| format!("{name:13} {}", plain(value))).collect();
            for (name, text) in texts.iter().filter_map(|name| Some((name, data[name].as_str()?))) {
                lines.push(format!("\n── {name}"));
                lines.extend(text.lines().map(|line| plain(&line.into())));
            }
            lines.join("\n")
        });
    }

    /// The named fields of each row.
    pub fn table(self, rows: Vec<Value>, columns: &[&str]) {
        let data = Value::from(rows);
        self.print(&data, || table(data.as_array().expect("just made"), columns));
    }
}

/// A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// A value on one line. Control characters in users' text never reach the terminal.
pub fn plain(value: &Value) -> String {
    let text = match value {
        Value::Null => return "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    text.replace(char::is_control, " ")
}

pub fn table(rows: &[Value], columns: &[&str]) -> String {
    if rows.is_empty() {
        return "None.".to_owned();
    }
    let cell = |value: &Value| tocsin_core::text::shorten(&plain(value), MAX_CELL);
    let mut lines = vec![columns.iter().map(|column| heading(column)).collect::<Vec<_>>()];
    lines.extend(rows.iter().map(|row| columns.iter().map(|column| cell(&row[column])).collect()));
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<_> = (0..columns.len()).filter_map(width).collect();
    let join = |line: &Vec<String>| {
        let cells = line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    lines.iter().map(join).collect::<Vec<_>>().join("\n")
}

fn heading(field: &str) -> String {
    let spaced = |c: char| c.is_uppercase().then_some(' ').into_iter().chain([c]);
    field.chars().flat_map(spaced).collect::<String>().to_uppercase()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

/// Drawn on standard error, and only if that is a terminal.
pub fn progress(total: usize) -> indicatif::ProgressBar {
    let style = indicatif::ProgressStyle::with_template("{bar:40} {pos}/{len} {eta}")
        .expect("a valid template");
    indicatif::ProgressBar::new(total as u64).with_style(style)
}
