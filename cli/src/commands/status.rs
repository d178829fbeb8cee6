use anyhow::Result;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::{
    output::{Output, items, plain, table},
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
        let (health, failed, dead, pauses, mut jobs) = tokio::try_join!(
            remote.send(remote.request(Method::GET, &["health", "report"], &[])),
            remote.get(&["notifications", "failed", "causes"], &tenant),
            remote.get(&["dead-letters", "causes"], &tenant),
            remote.list(&["pauses"], &tenant, usize::MAX),
            remote.list(&["jobs"], &tenant, 100),
        )?;
        jobs.retain(|job| job["status"] == "running");
        let health = match health.status {
            // One tenant's key may not see it.
            StatusCode::FORBIDDEN => Value::Null,
            _ if health.body.get("problems").is_some() => health.body,
            _ => health.success()?,
        };
        let all = json!({"health": health, "failed": failed, "deadLetters": dead, "pauses": pauses, "jobs": jobs});
        output.print(&all, || {
            let problems: Vec<_> = items(&health["problems"]).iter().map(plain).collect();
            let mut parts =
                Vec::from_iter(health["healthy"].as_bool().map(|is_healthy| match is_healthy {
                    true => "Healthy.".to_owned(),
                    false => format!("Needs attention: {}.", problems.join("; ")),
                }));
            for (title, causes) in [("Failed messages", &failed), ("Dead letters", &dead)] {
                let note = if causes["complete"] == true { "" } else { " (the newest 5,000)" };
                let columns = ["count", "reason", "type", "channel", "lastAt", "detail"];
                parts.push(format!("{title}{note}\n{}", table(items(&causes["causes"]), &columns)));
            }
            let pause_columns = &["holds", "pausedAt", "by", "note"][..];
            for (title, rows, columns) in
                [("Paused", &pauses, pause_columns), ("Running jobs", &jobs, super::jobs::COLUMNS)]
            {
                parts.extend(
                    (!rows.is_empty()).then(|| format!("{title}\n{}", table(rows, columns))),
                );
            }
            parts.join("\n\n")
        });
        Ok(())
    }
}
