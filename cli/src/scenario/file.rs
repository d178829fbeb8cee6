//! Reads a scenario file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tocsin_api::views::Timestamp;
use tocsin_domain::{channel::Channel, time::Period};
use toml::Spanned;

use crate::catalog::{Fault, File, entries};

/// The folder of a catalog that holds them.
const FOLDER: &str = "scenarios";

pub fn scenario_files(catalog: &Path) -> Vec<PathBuf> {
    let mut paths = entries(&catalog.join(FOLDER));
    paths.retain(|path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")));
    paths
}

pub struct Scenario {
    pub(super) file: File,
    pub(super) now: Option<Timestamp>,
    pub(super) steps: Vec<Spanned<Step>>,
}

impl Scenario {
    pub fn read(path: &Path) -> Result<Scenario, Fault> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            now: Option<Timestamp>,
            step: Vec<Spanned<Step>>,
        }
        let file = File::read(path)?;
        let Table { now, step: steps } = file.toml()?;
        match steps.last() {
            Some(last) if last.get_ref().expect.is_some() => Ok(Scenario { file, now, steps }),
            last => {
                Err(file.fault(last.map_or(0..0, Spanned::span), "the last step needs an `expect`"))
            }
        }
    }
}

/// Its parts happen in this order.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Step {
    pub recipients: BTreeMap<String, Value>,
    pub preferences: BTreeMap<String, Value>,
    /// The ids that join each group.
    pub groups: BTreeMap<String, Vec<String>>,
    /// CloudEvents, whose `id` and `source` may be left out.
    pub publish: Vec<Map<String, Value>>,
    pub read: Vec<Reading>,
    pub after: Option<Period>,
    /// All that has been sent since the last `expect`.
    pub expect: Option<Vec<Expected>>,
}

/// Someone reads what they were sent about an event.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reading {
    pub recipient: String,
    pub event: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expected {
    pub channel: Channel,
    /// A recipient's id, or the address of one who has none.
    pub to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}
