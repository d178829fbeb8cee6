//! Follows hints from the work queue, and drains the dead-letter queues into the table.

use tocsin_core::lambda::{self, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let worker = Function::start().await?.into_worker();
    lambda::run(async |batch, deadline| Ok(lambda::retrier(&worker, batch, deadline).await)).await
}
