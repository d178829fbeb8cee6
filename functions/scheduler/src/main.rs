//! Runs every minute: sweeps for due work, folds the counters and reports health.

use tocsin_core::lambda::{self, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let relay = Function::start().await?.into_relay()?;
    lambda::run(async |_: lambda::AnyPayload, deadline| lambda::scheduler(&relay, deadline).await)
        .await
}
