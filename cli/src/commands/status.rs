use anyhow::Result;
use reqwest::{Method, StatusCode};
use serde::Serialize;
use tocsin_api::views::{CauseView, Causes, HealthReport, JobView, PauseView};
use tocsin_domain::job::JobStatus;

use crate::{
    output::{Output, columns, plain, table},
    remote::{Remote, query},
};

#[derive(clap::Args)]
pub struct Status {
    /// Only in this tenant
    #[arg(long)]
    tenant: Option<String>,
}

impl Status {
    pub async fn run(self, output: Output) -> Result<()> {
        let (remote, tenant) = (Remote::from_env()?, query([("tenant", self.tenant)]));
        let (health, failed, dead_letters, pauses, mut jobs) = tokio::try_join!(
            remote.send(remote.request(Method::GET, &["health", "report"], &[])),
            remote.get(&["notifications", "failed", "causes"], &tenant),
            remote.get(&["dead-letters", "causes"], &tenant),
            remote.list(&["pauses"], &tenant, usize::MAX),
            remote.list::<JobView>(&["jobs"], &tenant, 100),
        )?;
        jobs.retain(|job| job.status == JobStatus::Running);
        let health = match health.status {
            // One tenant's key may not see it.
            StatusCode::FORBIDDEN => None,
            // An unhealthy stack sends its report with status 503.
            _ => Some(health.parse().or_else(|_| health.success())?),
        };
        let overview = Overview { health, failed, dead_letters, pauses, jobs };
        output.print(&overview, || overview.describe());
        Ok(())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview {
    health: Option<HealthReport>,
    failed: Causes,
    dead_letters: Causes,
    pauses: Vec<PauseView>,
    jobs: Vec<JobView>,
}

impl Overview {
    fn describe(&self) -> String {
        let mut parts = Vec::from_iter(self.health.as_ref().map(|health| match health.healthy {
            true => "Healthy.".to_owned(),
            false => format!("Needs attention: {}.", plain(health.problems.join("; "))),
        }));
        for (title, causes) in
            [("Failed messages", &self.failed), ("Dead letters", &self.dead_letters)]
        {
            let note = if causes.complete { "" } else { " (the newest 5,000)" };
            let columns = columns!(CauseView: count, reason, r#type, channel, last_at, detail);
            parts.push(format!("{title}{note}\n{}", table(&causes.causes, columns)));
        }
        if !self.pauses.is_empty() {
            let columns = columns!(PauseView: holds, paused_at, by, note);
            parts.push(format!("Paused\n{}", table(&self.pauses, columns)));
        }
        if !self.jobs.is_empty() {
            parts.push(format!("Running jobs\n{}", table(&self.jobs, super::jobs::COLUMNS)));
        }
        parts.join("\n\n")
    }
}
