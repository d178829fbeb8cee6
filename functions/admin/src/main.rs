//! Serves every route that `ingest` does not.

use tocsin_lambda::{self as lambda, Error, Function};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let function = Function::start().await?;
    lambda::serve(tocsin_api::admin(&function.resources, function.dispatcher()?)).await
}
