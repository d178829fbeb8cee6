//! The targets, and whether a run met them. A target whose figures were not measured is left out.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    cost::Bill,
    measure::{capacity::Capacity, warm::Warm},
    programs::Program,
    run::Results,
};

#[derive(Serialize)]
pub struct Target {
    pub measure: &'static str,
    pub rule: String,
    pub tocsin: f64,
    pub limit: f64,
    pub met: bool,
}

pub fn judge(results: &Results) -> Vec<Target> {
    let Results { start, batch_10, batch_100, capacity, dollars_per_million, .. } = results;
    let ready = |program| start.get(&program).map(|start| start.ready_ms);
    // Scaled up from fewer events, a key that is written once would look hot.
    let hottest = capacity.as_ref().filter(|_| !results.quick).map(Capacity::hottest_rate);
    let targets = [
        beats_peers("Start to ready, 50 types (ms)", 8.0, start, |it| it.ready_ms),
        ready(Program::TocsinLarge).zip(ready(Program::Tocsin)).map(|(large, usual)| {
            target("Start to ready, 500 types (ms)", "twice that of 50 types", large, usual * 2.0)
        }),
        beats_peers("Start to first batch done (ms)", 3.0, start, |it| it.first_batch_ms),
        beats_peers("CPU per event, batch 10 (ms)", 2.0, batch_10, Warm::cpu_ms),
        beats_peers("CPU per event, batch 100 (ms)", 3.0, batch_100, Warm::cpu_ms),
        beats_peers("Warm batch of 10 (ms)", 1.0, batch_10, Warm::batch_ms),
        beats_peers("Warm batch of 100 (ms)", 1.5, batch_100, Warm::batch_ms),
        beats_peers("Peak memory, batch 10 (MB)", 2.0, batch_10, Warm::peak_memory_mb),
        within("Write units per event", 6.5, capacity.as_ref().map(|it| it.write_units)),
        within("Hottest key (write units/s)", 1000.0, hottest),
        within("Cost per million events ($)", 5.0, dollars_per_million.as_ref().map(Bill::total)),
    ];
    targets.into_iter().flatten().collect()
}

fn beats_peers<T>(
    measure: &'static str,
    factor: f64,
    figures: &BTreeMap<Program, T>,
    figure: impl Fn(&T) -> f64,
) -> Option<Target> {
    let of = |program| figures.get(program).map(&figure);
    let best = Program::PEERS.iter().filter_map(of).reduce(f64::min)?;
    let rule = format!("the better peer's {} / {factor}", super::figure(best));
    Some(target(measure, &rule, of(&Program::Tocsin)?, best / factor))
}

fn within(measure: &'static str, limit: f64, tocsin: Option<f64>) -> Option<Target> {
    Some(target(measure, "fixed", tocsin?, limit))
}

fn target(measure: &'static str, rule: &str, tocsin: f64, limit: f64) -> Target {
    Target { measure, rule: rule.to_owned(), tocsin, limit, met: tocsin <= limit }
}
