//! Serves `/events` and the routes below it.

use tocsin_lambda::{self as lambda, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let function = Function::start().await?;
    lambda::serve(tocsin_api::ingest(&function.resources)).await
}
