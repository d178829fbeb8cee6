use std::process::ExitCode;

use clap::Parser;
use tocsin::commands::Command;

/// Turns events into notifications.
///
/// Commands that talk to a running stack read TOCSIN_URL and TOCSIN_API_KEY.
#[derive(Parser)]
#[command(name = "tocsin", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.command.run(cli.json).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
