//! Takes events from the intake queues, and makes their first attempts.

use tocsin_core::worker::Consumer;
use tocsin_lambda::{self as lambda, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let function = Function::start().await?;
    let consumer = Consumer::new(&function.resources, function.dispatcher()?);
    lambda::run(async |batch, deadline| Ok(lambda::consumer(&consumer, batch, deadline).await))
        .await
}
