//! One event to a large group, on the embedded table, until every member's outcome is out.

use std::time::Instant;

use anyhow::Result;
use serde::Serialize;

use super::warm::Warm;
use crate::{
    aws::{Aws, Meter},
    deployment::Deployment,
    programs::{Program, Setup},
    workload::Workload,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub members: usize,
    /// With one invocation at a time.
    pub seconds: f64,
    /// Of those, what the embedded table took to answer.
    pub table_seconds: f64,
    pub per_member: Warm,
}

pub async fn measure(setup: &Setup, members: usize) -> Result<Group> {
    let aws = Aws::start(Meter::new(&setup.template.indexes)?, &setup.template, None)?;
    let mut deployment = Deployment::new(setup, aws, Program::Tocsin, Workload::REFERENCE)?;
    let event = deployment.make_group(members)?;
    let started = Instant::now();
    deployment.consume(vec![event]).await?;
    deployment.follow_up(true).await?;
    let seconds = started.elapsed().as_secs_f64();
    let table_seconds = deployment.aws.services().table.busy.as_secs_f64();
    Ok(Group {
        members,
        seconds,
        table_seconds,
        per_member: Warm::per(members, &deployment.finish_round()?),
    })
}
