use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    output::{Output, plain},
    remote::Remote,
};

#[derive(clap::Args)]
#[group(required = true)]
pub struct Scope {
    #[arg(long)]
    channel: Option<String>,
    #[arg(long)]
    r#type: Option<String>,
    #[arg(long)]
    tenant: Option<String>,
    /// The pause of everything
    #[arg(long, conflicts_with_all = ["channel", "type", "tenant"])]
    all: bool,
}

#[derive(clap::Args)]
pub struct Pause {
    #[command(flatten)]
    scope: Scope,
    /// Why, for whoever finds it later
    #[arg(long)]
    note: Option<String>,
}

impl Scope {
    fn body(&self) -> Value {
        let channel = self.channel.as_deref().map(str::to_lowercase);
        json!({"channel": channel, "type": self.r#type, "tenant": self.tenant})
    }

    pub async fn resume(self, output: Output) -> Result<bool> {
        let remote = Remote::from_env()?;
        let job = remote.call(Method::POST, &["pauses", "resume"], &self.body()).await?;
        super::jobs::follow(&remote, job, output).await
    }
}

impl Pause {
    pub async fn run(self, output: Output) -> Result<()> {
        let mut request = self.scope.body();
        request["note"] = json!(self.note);
        let pause = Remote::from_env()?.call(Method::POST, &["pauses"], &request).await?;
        output.print(&pause, || format!("Paused {}, within five seconds.", plain(&pause["holds"])));
        Ok(())
    }
}
