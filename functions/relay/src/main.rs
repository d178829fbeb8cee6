//! Follows the table's stream: sends hints, publishes outcomes and reports what to count.

use tocsin_core::lambda::{self, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let relay = Function::start().await?.into_relay()?;
    lambda::run(async |batch, _| Ok(lambda::relay(&relay, batch).await)).await
}
