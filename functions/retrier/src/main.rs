//! Follows hints from the work queue, and drains the dead-letter queues into the table.

use tocsin_core::worker::Retrier;
use tocsin_lambda::{self as lambda, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let function = Function::start().await?;
    let retrier = Retrier::new(&function.resources, function.dispatcher()?);
    lambda::run(async |batch, deadline| Ok(lambda::retrier(&retrier, batch, deadline).await)).await
}
