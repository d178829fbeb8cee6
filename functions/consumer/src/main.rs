//! Takes events from the intake queues, and makes their first attempts.

use tocsin_core::lambda::{self, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let worker = Function::start().await?.into_worker();
    lambda::run(async |batch, deadline| Ok(lambda::consumer(&worker, batch, deadline).await)).await
}
