//! Serves every route that `ingest` does not.

use tocsin_core::{
    api,
    lambda::{self, Error, Function},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda::serve(api::admin(Function::start().await?.into_worker())).await
}
