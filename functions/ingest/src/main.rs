//! Serves `/events` and the routes below it.

use tocsin_core::{
    api,
    lambda::{self, Error, Function},
};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda::serve(api::ingest(Function::start().await?.pipeline)).await
}
