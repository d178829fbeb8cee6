//! Capacity units, counted on the embedded table: the events' own, the relay's and the fold's.

use std::mem;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::warm::Warm;
use crate::{
    aws::{Aws, Meter, Units},
    deployment::Deployment,
    programs::{Program, Setup},
    workload::Workload,
};

/// The events a second, all from one tenant, that no partition key may be too hot for.
pub const PEAK_RATE: f64 = 10_000.0;

/// Per event, without what an idle minute costs.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capacity {
    pub read_units: f64,
    pub write_units: f64,
    /// The part of `write_units` that the scheduler spends folding the counters.
    pub fold_write_units: f64,
    /// The table itself, then each index that was written.
    pub places: Vec<Place>,
    pub idle_minute: IdleMinute,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub index: Option<String>,
    pub write_units: f64,
    pub partition_keys: usize,
    pub hottest_key: String,
    /// Write units a second on that key, at [`PEAK_RATE`].
    pub hottest_rate: f64,
}

/// One run of the scheduler with nothing to do, and the relay's sight of its heartbeat.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IdleMinute {
    pub read_units: f64,
    pub write_units: f64,
    pub usage: Warm,
}

pub async fn measure(setup: &Setup, workload: Workload, events: usize) -> Result<Capacity> {
    let aws = Aws::start(Meter::new(&setup.template.indexes)?, &setup.template, None)?;
    let mut deployment = Deployment::new(setup, aws, Program::Tocsin, workload)?;
    // The first run after a deploy also copies the catalog's templates into the table.
    tick(&mut deployment).await?;
    let (idle, usage) = tick(&mut deployment).await?;

    let events = deployment.deliver(events).await?.events as f64;
    let before_fold = deployment.aws.services().table.units.write;
    let (busy, _) = tick(&mut deployment).await?;

    let by_key: f64 = busy.by_key.values().flat_map(|keys| keys.values()).sum();
    ensure!(by_key == busy.write, "the table reports {} units, its keys {by_key}", busy.write);
    Ok(Capacity {
        read_units: (busy.read - idle.read).max(0.0) / events,
        write_units: (busy.write - idle.write) / events,
        fold_write_units: (busy.write - idle.write - before_fold) / events,
        places: places(busy, events),
        idle_minute: IdleMinute { read_units: idle.read, write_units: idle.write, usage },
    })
}

/// Runs the scheduler. Answers the units since its last run, and what the functions used for this one.
async fn tick(deployment: &mut Deployment<'_, Meter>) -> Result<(Units, Warm)> {
    deployment.function("scheduler").await?.invoke(&json!({})).await?;
    deployment.follow_up(true).await?;
    let units = mem::take(&mut deployment.aws.services().table.units);
    Ok((units, Warm::per(1, &deployment.finish_round()?)))
}

fn places(units: Units, events: f64) -> Vec<Place> {
    let places = units.by_key.into_iter().filter_map(|(index, keys)| {
        let (key, most) = keys.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        Some(Place {
            index,
            write_units: keys.values().sum::<f64>() / events,
            partition_keys: keys.len(),
            hottest_key: key.clone(),
            hottest_rate: most / events * PEAK_RATE,
        })
    });
    places.collect()
}

impl Capacity {
    pub fn hottest_rate(&self) -> f64 {
        self.places.iter().map(|place| place.hottest_rate).fold(0.0, f64::max)
    }
}
