//! Reads recipients from CSV, as spreadsheets save it, or from JSON Lines.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::{InvalidRecipient, Recipient};
use crate::text::{check_name, suggestion, without_bom};

/// An export has it, and an import has no use for it.
const IGNORED: &str = "createdat";

/// The fields that one row sets. A null clears a field; one that is absent stays as it was.
pub type Patch = Map<String, Value>;

pub struct SheetRow {
    /// From 1, as a spreadsheet or an editor shows it.
    pub row: usize,
    pub patch: Result<Patch, InvalidRow>,
}

/// Something wrong with a whole file.
#[derive(Debug, thiserror::Error)]
pub enum InvalidSheet {
    #[error("no line names the columns; the header needs an `id` column")]
    NoHeader,
    #[error("there are two `{0}` columns")]
    RepeatedColumn(String),
    #[error("the rows are of several tenants, and an import is into one")]
    SeveralTenants,
    #[error(transparent)]
    Column(#[from] UnknownField),
    #[error(transparent)]
    Csv(#[from] csv::Error),
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidRow {
    #[error("this id is also in row {0}")]
    RepeatedId(usize),
    #[error("it has a value under no column; quote a cell that holds the separator")]
    StrayValue,
    #[error("`{0}` is not JSON")]
    NotJson(String),
    #[error("a spreadsheet has rounded this id; format the column as text")]
    RoundedId,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Field(#[from] UnknownField),
    #[error(transparent)]
    Recipient(#[from] InvalidRecipient),
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a field of a recipient{hint}", hint = suggestion(.0, Recipient::FIELDS))]
pub struct UnknownField(String);

pub fn read_sheet(text: &str) -> Result<Vec<SheetRow>, InvalidSheet> {
    let text = without_bom(text);
    let mut rows = if text.trim_start().starts_with('{') { json_lines(text) } else { csv(text)? };
    let tenants: HashSet<_> =
        rows.iter_mut().filter_map(|row| row.patch.as_mut().ok()?.remove("tenant")).collect();
    if tenants.len() > 1 {
        return Err(InvalidSheet::SeveralTenants);
    }
    let mut seen = HashMap::new();
    for SheetRow { row, patch } in &mut rows {
        let Ok(fields) = patch else { continue };
        let first = *seen.entry(fields.get("id").map(Value::to_string)).or_insert(*row);
        match checked(fields) {
            Err(problem) => *patch = Err(problem.into()),
            Ok(()) if first != *row => *patch = Err(InvalidRow::RepeatedId(first)),
            Ok(()) => {}
        }
    }
    Ok(rows)
}

fn checked(patch: &Patch) -> Result<(), InvalidRecipient> {
    check_name("id", patch.get("id").and_then(Value::as_str).unwrap_or_default())?;
    Recipient::default().patched(patch)?.check()
}

fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase()
}

/// `Time Zone`, `time_zone` and `timeZone` are one field. `None` for one to pass over.
fn field_named(name: &str) -> Result<Option<&'static str>, UnknownField> {
    match Recipient::FIELDS.into_iter().chain(["tenant"]).find(|field| plain(field) == plain(name))
    {
        None if plain(name) != IGNORED => Err(UnknownField(name.to_owned())),
        field => Ok(field),
    }
}

fn json_lines(text: &str) -> Vec<SheetRow> {
    let read = |line: &str| {
        let mut patch = Patch::new();
        for (name, value) in serde_json::from_str::<Patch>(line)? {
            let value = if value.is_number() { value.to_string().into() } else { value };
            patch.extend(field_named(&name)?.map(|field| (field.to_owned(), value)));
        }
        Ok(patch)
    };
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(row, line)| SheetRow { row, patch: read(line) }).collect()
}

fn csv(text: &str) -> Result<Vec<SheetRow>, InvalidSheet> {
    // The header is the first line with an `id` column, and shows which separator is in use.
    let has_id =
        |line: &str, separator: char| line.split(separator).any(|cell| plain(cell) == "id");
    let header = text
        .split(['\n', '\r'])
        .find_map(|line| [',', ';', '\t', '|'].into_iter().find(|&mark| has_id(line, mark)));
    let separator = header.ok_or(InvalidSheet::NoHeader)?;
    let mut reader = (csv::ReaderBuilder::new().delimiter(separator as u8).has_headers(false))
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());

    let (mut rows, mut columns, mut at, mut row) = (Vec::new(), None::<Vec<_>>, 0, 1);
    for record in reader.records() {
        let record = record?;
        // The reader passes over blank lines, and says where they began.
        let from = record.position().map_or(at, |position| position.byte() as usize);
        let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
        row += text[at..start].matches('\n').count();
        at = start;
        match &columns {
            None if record.iter().any(|cell| plain(cell) == "id") => {
                columns = Some(header_of(&record)?)
            }
            Some(columns) if record.iter().any(|cell| !cell.is_empty()) => {
                rows.push(SheetRow { row, patch: patch_of(columns, &record) })
            }
            _ => {}
        }
    }
    Ok(rows)
}

fn header_of(
    record: &csv::StringRecord,
) -> Result<Vec<(bool, Option<&'static str>)>, InvalidSheet> {
    let mut columns: Vec<(bool, Option<&str>)> = Vec::new();
    for name in record {
        let field = if name.is_empty() { None } else { field_named(name)? };
        if field.is_some() && columns.iter().any(|(_, other)| *other == field) {
            return Err(InvalidSheet::RepeatedColumn(name.to_owned()));
        }
        columns.push((!name.is_empty(), field));
    }
    Ok(columns)
}

fn patch_of(
    columns: &[(bool, Option<&str>)],
    record: &csv::StringRecord,
) -> Result<Patch, InvalidRow> {
    if record.iter().enumerate().any(|(index, cell)| {
        !cell.is_empty() && columns.get(index).is_none_or(|(is_named, _)| !is_named)
    }) {
        return Err(InvalidRow::StrayValue);
    }
    let mut patch = Patch::new();
    for (index, field) in
        columns.iter().enumerate().filter_map(|(index, (_, field))| Some((index, (*field)?)))
    {
        let cell = record.get(index).unwrap_or_default();
        // An export guards what starts like a formula with an apostrophe.
        let cell = cell
            .strip_prefix('\'')
            .filter(|rest| rest.starts_with(['=', '+', '-', '@']))
            .unwrap_or(cell);
        let value = match field {
            _ if cell.is_empty() => Value::Null,
            "quietHours" | "data" => {
                serde_json::from_str(cell).map_err(|_| InvalidRow::NotJson(field.to_owned()))?
            }
            "id" if cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok() => {
                return Err(InvalidRow::RoundedId);
            }
            _ => cell.into(),
        };
        patch.insert(field.to_owned(), value);
    }
    Ok(patch)
}
