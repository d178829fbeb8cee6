//! A Markdown table whose columns line up, so that it reads as well in a terminal.

use std::fmt;

pub struct Table {
    title: &'static str,
    /// The first is the header.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: &'static str, header: &[&str]) -> Self {
        Table { title, rows: vec![header.iter().map(|&name| name.to_owned()).collect()] }
    }

    pub fn add(&mut self, label: &str, cells: impl IntoIterator<Item = String>) {
        self.rows.push([label.to_owned()].into_iter().chain(cells).collect());
    }
}

/// Prints nothing if it has no rows.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [header, body @ ..] = &self.rows[..] else { return Ok(()) };
        if body.is_empty() {
            return Ok(());
        }
        let width = |column: usize| self.rows.iter().map(|row| row[column].len()).max();
        let widths: Vec<_> = (0..header.len()).filter_map(width).collect();
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        writeln!(f, "\n### {}\n", self.title)?;
        for row in [header, &rule].into_iter().chain(body) {
            for (cell, width) in row.iter().zip(&widths) {
                write!(f, "| {cell:width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}
