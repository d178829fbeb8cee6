//! How much Lambda has to fetch for each function.

use std::{collections::BTreeMap, fs, process::Command};

use anyhow::Result;
use serde::Serialize;

use crate::programs::{Setup, output_of};

const FUNCTIONS: [&str; 6] = ["admin", "consumer", "ingest", "relay", "retrier", "scheduler"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Size {
    pub binary_mb: f64,
    /// With the catalog.
    pub zip_mb: f64,
}

pub fn measure(setup: &Setup) -> Result<BTreeMap<&'static str, Size>> {
    let megabytes = |path| anyhow::Ok(fs::metadata(path)?.len() as f64 / f64::from(1 << 20));
    let size = |function| {
        let binary = setup.paths.functions.join(function);
        let zip = setup.scratch.path().join(function).with_extension("zip");
        let mut python = Command::new("python3");
        output_of(python.args(["-m", "zipfile", "-c"]).args([&zip, &binary, &setup.catalog]))?;
        Ok((function, Size { binary_mb: megabytes(binary)?, zip_mb: megabytes(zip)? }))
    };
    FUNCTIONS.into_iter().map(size).collect()
}
