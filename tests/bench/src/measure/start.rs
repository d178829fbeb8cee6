//! Cold starts: a new consumer process, and its first batch of ten.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::median;
use crate::{
    aws::{Aws, Stub},
    deployment::Deployment,
    programs::{Program, Setup},
    workload::Workload,
};

/// Each figure counts from the moment the process is started.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    pub ready_ms: f64,
    pub first_batch_ms: f64,
    /// Until the first batch is done.
    pub cpu_ms: f64,
}

/// The programs take turns, so that a busy moment on the machine falls on all of them.
pub async fn measure(
    setup: &Setup,
    programs: &[Program],
    tls: bool,
    rounds: usize,
) -> Result<BTreeMap<Program, Start>> {
    let mut samples = BTreeMap::<Program, Vec<Start>>::new();
    for _ in 0..=rounds {
        for &program in programs {
            samples.entry(program).or_default().push(once(setup, program, tls).await?);
        }
    }
    let typical = |(program, starts): (Program, Vec<Start>)| {
        // The first start reads the program from disk, and compiles Python's bytecode.
        let of = |figure: fn(&Start) -> f64| median(starts[1..].iter().map(figure));
        let (ready_ms, first_batch_ms) = (of(|it| it.ready_ms), of(|it| it.first_batch_ms));
        (program, Start { ready_ms, first_batch_ms, cpu_ms: of(|it| it.cpu_ms) })
    };
    Ok(samples.into_iter().map(typical).collect())
}

async fn once(setup: &Setup, program: Program, tls: bool) -> Result<Start> {
    let aws = Aws::start(Stub::default(), &setup.template, tls.then_some(&setup.authority))?;
    let mut deployment = Deployment::new(setup, aws, program, Workload::REFERENCE)?;
    let ready_ms = deployment.function("consumer").await?.ready_ms;
    deployment.publish_batch().await?;
    let consumer = deployment.finish_round()?.functions.remove(0);
    let first_batch_ms = ready_ms + consumer.invocations_ms[0];
    Ok(Start { ready_ms, first_batch_ms, cpu_ms: consumer.cpu_ms })
}
