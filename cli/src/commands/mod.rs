//! One module for each command.

mod bridge;
mod check;
mod deploy;
mod dev;
mod dlq;
mod doctor;
mod filters;
mod import;
mod init;
mod jobs;
mod keys;
mod map;
mod messages;
mod pause;
mod preview;
mod purge;
mod recipients;
mod reports;
mod retry;
mod send;
mod status;
mod test;
mod why;

use std::process::ExitCode;

use anyhow::Result;

use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a starter catalog
    Init(init::Init),
    /// Find the faults in a catalog
    Check(check::Check),
    /// Play a catalog's scenarios, and compare what is sent with what they expect
    Test(test::Test),
    /// Write types, addresses and schemas from AsyncAPI documents or sample events
    Import(import::Import),
    /// Draw publishers, addresses, types and channels as Mermaid
    Map(map::Map),
    /// Render an example, without sending anything
    Preview(preview::Preview),
    /// Run the whole stack on this machine
    Dev(dev::Dev),
    /// Publish events
    Send(send::Send),
    /// Show health, and what has failed by cause
    Status(status::Status),
    /// Tell what became of an event, or of a person's messages
    Why(why::Why),
    /// List messages
    Messages(messages::Messages),
    /// Retry failed messages
    Retry(retry::Retry),
    /// Import, export and erase recipients
    Recipients(recipients::Recipients),
    /// Look at, correct, replay and discard dead letters
    #[command(subcommand)]
    Dlq(dlq::Dlq),
    /// List, follow and cancel jobs
    Jobs(jobs::Jobs),
    /// Hold back the messages of a channel, a type or a tenant
    Pause(pause::Pause),
    /// Lift a pause
    Resume(pause::Scope),
    /// Count by tenant, date, type and channel, over whole UTC days
    Stats(reports::Stats),
    /// List what operators have done
    Audit(reports::Audit),
    /// Print a whole list as CSV or JSON Lines
    Export(reports::Export),
    /// Delete finished records before they expire
    Purge(purge::Purge),
    /// Manage API keys and webhook secrets
    #[command(subcommand)]
    Keys(keys::Keys),
    /// Bring events from a message broker
    #[command(subcommand)]
    Bridge(bridge::Bridge),
    /// Check a catalog and ship it to AWS
    Deploy(deploy::Deploy),
    /// Check a deployed stack against its catalog and its account
    Doctor(doctor::Doctor),
    /// Write a catalog as the one file that the functions read
    Pack(deploy::Pack),
}

impl Command {
    pub async fn run(self, json: bool) -> Result<ExitCode> {
        let output = Output { json };
        let is_fine = match self {
            Command::Init(command) => command.run().map(|()| true),
            Command::Check(command) => Ok(command.run(output)),
            Command::Test(command) => command.run(output).await,
            Command::Import(command) => command.run(output).map(|()| true),
            Command::Map(command) => command.run(output).map(|()| true),
            Command::Bridge(command) => command.run().await.map(|()| true),
            Command::Preview(command) => command.run(output).map(|()| true),
            Command::Recipients(command) => command.run(output).await,
            Command::Dev(command) => command.run().await.map(|()| true),
            Command::Send(command) => command.run(output).await,
            Command::Messages(command) => command.run(output).await.map(|()| true),
            Command::Dlq(command) => command.run(output).await,
            Command::Keys(command) => command.run(output).await.map(|()| true),
            Command::Status(command) => command.run(output).await.map(|()| true),
            Command::Why(command) => command.run(output).await,
            Command::Retry(command) => command.run(output).await,
            Command::Jobs(command) => command.run(output).await,
            Command::Pause(command) => command.run(output).await.map(|()| true),
            Command::Resume(scope) => scope.resume(output).await,
            Command::Stats(command) => command.run(output).await.map(|()| true),
            Command::Audit(command) => command.run(output).await.map(|()| true),
            Command::Export(command) => command.run(output).await.map(|()| true),
            Command::Purge(command) => command.run(output).await,
            Command::Doctor(command) => command.run(output),
            Command::Deploy(command) => command.run().await.map(|()| true),
            Command::Pack(command) => command.run().map(|()| true),
        }?;
        Ok(if is_fine { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
