//! Warm instances: CPU, time, memory and everything else that is billed, apart from capacity units.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::median;
use crate::{
    aws::{Aws, Stub},
    deployment::{Deployment, Round},
    lambda::Usage,
    programs::{Program, Setup},
    workload::Workload,
};

const ROUNDS: usize = 7;

/// Counts are per event.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Warm {
    pub functions: BTreeMap<&'static str, Function>,
    pub table_calls: f64,
    pub topic_requests: f64,
    pub queue_requests: f64,
}

/// The first four are per event.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Function {
    pub cpu_ms: f64,
    /// Rounded up for each invocation, as Lambda does.
    pub duration_ms: f64,
    pub invocations: f64,
    pub log_bytes: f64,
    pub median_invocation_ms: f64,
    pub peak_memory_mb: f64,
}

/// How many events warm a program up, and how many are in each round after that.
#[derive(Clone, Copy)]
pub struct Length {
    pub warm_up: usize,
    pub round: usize,
}

/// Answers each program's round with the median CPU time. The programs take turns, so that a change
/// in the machine's speed falls on all of them.
pub async fn measure(
    setup: &Setup,
    programs: &[Program],
    workload: Workload,
    length: Length,
) -> Result<BTreeMap<Program, Warm>> {
    let mut runs = Vec::new();
    for &program in programs {
        let aws = Aws::start(Stub::default(), &setup.template, None)?;
        let mut deployment = Deployment::new(setup, aws, program, workload)?;
        deployment.deliver(length.warm_up).await?;
        runs.push((program, deployment, Vec::new()));
    }
    for _ in 0..ROUNDS {
        for (_, deployment, rounds) in &mut runs {
            let round = deployment.deliver(length.round).await?;
            rounds.push(Warm::per(round.events, &round));
        }
    }
    let mut figures = BTreeMap::new();
    for (program, mut deployment, mut rounds) in runs {
        if !workload.over_http {
            deployment.check_guards().await?;
        }
        rounds.sort_by(|a, b| a.cpu_ms().total_cmp(&b.cpu_ms()));
        figures.insert(program, rounds.swap_remove(ROUNDS / 2));
    }
    Ok(figures)
}

impl Warm {
    pub(super) fn per(events: usize, round: &Round) -> Self {
        let events = events as f64;
        let function = |usage: &Usage| Function {
            cpu_ms: usage.cpu_ms / events,
            duration_ms: usage.invocations_ms.iter().map(|ms| ms.ceil()).sum::<f64>() / events,
            invocations: usage.invocations_ms.len() as f64 / events,
            log_bytes: usage.log_bytes as f64 / events,
            median_invocation_ms: median(usage.invocations_ms.iter().copied()),
            peak_memory_mb: usage.peak_memory_mb,
        };
        Warm {
            functions: round.functions.iter().map(|it| (it.function, function(it))).collect(),
            table_calls: round.table_calls as f64 / events,
            topic_requests: round.topic_requests as f64 / events,
            queue_requests: round.queue_requests as f64 / events,
        }
    }

    pub fn sum(&self, figure: impl Fn(&Function) -> f64) -> f64 {
        self.functions.values().map(figure).sum()
    }

    pub fn cpu_ms(&self) -> f64 {
        self.sum(|function| function.cpu_ms)
    }

    /// Of the function that sends.
    pub fn batch_ms(&self) -> f64 {
        let sender = self.functions.get("consumer").or(self.functions.get("retrier"));
        sender.map_or(f64::NAN, |function| function.median_invocation_ms)
    }

    /// Of the function that needs the most.
    pub fn peak_memory_mb(&self) -> f64 {
        self.functions.values().map(|function| function.peak_memory_mb).fold(0.0, f64::max)
    }
}
