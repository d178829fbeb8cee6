use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};
use tocsin_api::views::PauseView;

use super::filters::channel_names;
use crate::{
    output::{Output, plain, print},
    remote::Remote,
};

#[derive(clap::Args)]
#[group(required = true)]
pub struct Scope {
    #[arg(long, help = channel_names())]
    channel: Option<String>,
    /// Only this event type
    #[arg(long)]
    r#type: Option<String>,
    /// Only in this tenant
    #[arg(long)]
    tenant: Option<String>,
    /// Every channel, type and tenant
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
        let is_done = super::jobs::follow(&remote, job, output).await?;
        if !output.json {
            for pause in remote.list::<PauseView>(&["pauses"], &[], usize::MAX).await? {
                print(&format!("Still paused: {}.", plain(&pause.holds)));
            }
        }
        Ok(is_done)
    }
}

impl Pause {
    pub async fn run(self, output: Output) -> Result<()> {
        let mut request = self.scope.body();
        request["note"] = json!(self.note);
        let pause: PauseView =
            Remote::from_env()?.call(Method::POST, &["pauses"], &request).await?;
        output.print(&pause, || format!("Paused {}, within five seconds.", plain(&pause.holds)));
        Ok(())
    }
}
