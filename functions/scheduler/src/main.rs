//! Runs every minute: sweeps for due work, folds the counters and reports health.

use tocsin_core::scheduler::Scheduler;
use tocsin_lambda::{self as lambda, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let function = Function::start().await?;
    let scheduler = Scheduler::new(&function.resources, &function.outputs()?);
    lambda::run(async |_: lambda::AnyPayload, deadline| {
        lambda::scheduler(&scheduler, deadline).await
    })
    .await
}
