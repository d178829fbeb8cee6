//! The handler of `scheduler`.

use lambda_runtime::Error;
use serde_json::{Value, json};
use tocsin_core::scheduler::Scheduler;
use tocsin_domain::{counts::Counter, text::with_causes, time::Time};

/// Runs once, and prints the metrics that the alarms watch in CloudWatch's embedded format. A run
/// that fails prints none, and their absence alarms too.
pub async fn scheduler(scheduler: &Scheduler, deadline: Time) -> Result<Value, Error> {
    let (health, counted) = scheduler.tick(deadline).await.map_err(|error| {
        tracing::error!(error = with_causes(&error), "run failed");
        error.to_string()
    })?;
    let problems = health.stoppages();
    let watched = [
        ("Unhealthy", i64::from(!problems.is_empty())),
        ("DeadLetters", health.dead_letters as i64),
        ("SilentTypes", health.silent_types.len() as i64),
        ("Unreached", counted.get(Counter::Unreached)),
    ];
    let charted = [
        ("Events", counted.get(Counter::Events)),
        ("Attempts", counted.get(Counter::Attempts)),
        ("Sent", counted.get(Counter::Sent)),
        ("Failed", counted.get(Counter::Failed)),
        ("Skipped", counted.get(Counter::Skipped)),
        (
            "OverdueSeconds",
            health.oldest_due.map_or(0, |due| health.at.since(due).as_secs() as i64),
        ),
    ];
    // CloudWatch bills a metric only for the hours in which it is sent.
    let charted = charted.into_iter().filter(|(_, value)| *value > 0);
    let metrics: Vec<_> = watched.into_iter().chain(charted).collect();
    let unit = |name: &str| if name.ends_with("Seconds") { "Seconds" } else { "Count" };
    let names: Vec<_> =
        metrics.iter().map(|(name, _)| json!({"Name": name, "Unit": unit(name)})).collect();
    let mut line = json!({
        "_aws": {
            "Timestamp": health.at,
            "CloudWatchMetrics": [{"Namespace": "Tocsin", "Dimensions": [["Stack"]], "Metrics": names}],
        },
        "Stack": std::env::var("TOCSIN_STACK").unwrap_or_default(),
        "problems": problems,
    });
    for (name, value) in metrics {
        line[name] = json!(value);
    }
    println!("{line}");
    Ok(
        json!({"problems": problems, "deadLetters": health.dead_letters, "silentTypes": health.silent_types}),
    )
}
