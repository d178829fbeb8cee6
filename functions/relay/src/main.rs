//! Follows the table's stream: sends hints, publishes outcomes and reports what to count.

use tocsin_core::relay::Relay;
use tocsin_lambda::{self as lambda, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let function = Function::start().await?;
    let relay = Relay::new(&function.resources, &function.outputs()?);
    lambda::run(async |batch, _| Ok(lambda::relay(&relay, batch).await)).await
}
