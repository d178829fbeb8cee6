//! Turns counts into US dollars, at the first tier of us-east-1 and with no free tier.

use serde::Serialize;

use crate::{
    measure::{
        capacity::{Capacity, IdleMinute},
        warm::Warm,
    },
    template::Template,
    workload::Workload,
};

const MILLION: f64 = 1e6;

const WRITE_UNIT: f64 = 0.625 / MILLION;
const READ_UNIT: f64 = 0.125 / MILLION;
const INVOCATION: f64 = 0.20 / MILLION;
const ARM_GB_SECOND: f64 = 0.000_013_333_4;
const QUEUE_REQUEST: f64 = 0.40 / MILLION;
const FAIR_QUEUE_REQUEST: f64 = QUEUE_REQUEST + 0.10 / MILLION;
const TOPIC_REQUEST: f64 = 0.50 / MILLION;
const API_REQUEST: f64 = 1.00 / MILLION;
const LOG_BYTE: f64 = 0.50 / (1 << 30) as f64;
const ALARM_MONTH: f64 = 0.10;
const DASHBOARD_MONTH: f64 = 3.00;
const METRIC_MONTH: f64 = 0.30;

/// Lambda gives a whole core at this size, and a share of one below it.
const WHOLE_CORE_MB: f64 = 1769.0;
/// Lambda's own START, END and REPORT lines, with CloudWatch's 26 bytes on each.
const PLATFORM_LOG_BYTES: f64 = 350.0;
/// Five pollers to a queue, each waiting 20 seconds for a message.
const IDLE_POLLS_A_MINUTE: f64 = 15.0;
/// `Unhealthy`, `DeadLetters`, `SilentTypes` and `Unreached`.
const METRICS: f64 = 4.0;
const MINUTES_A_MONTH: f64 = 730.0 * 60.0;

/// Dollars, by what they are paid for.
#[derive(Serialize)]
pub struct Bill(pub Vec<(&'static str, f64)>);

impl Bill {
    pub fn total(&self) -> f64 {
        self.0.iter().map(|(_, dollars)| dollars).sum()
    }

    pub fn per_million_events(
        template: &Template,
        workload: &Workload,
        usage: &Warm,
        capacity: &Capacity,
    ) -> Self {
        let invocations = |name| usage.functions.get(name).map_or(0.0, |it| it.invocations);
        // Each event is sent to the intake queue alone; a batch is one receive and one delete.
        let intake = if workload.over_http { 0.0 } else { 1.0 + 2.0 * invocations("consumer") };
        let work = usage.queue_requests + 2.0 * invocations("retrier");
        let each = [
            ("Table writes", capacity.write_units * WRITE_UNIT),
            ("Table reads", capacity.read_units * READ_UNIT),
            ("Lambda", lambda(template, usage)),
            ("SQS", intake * QUEUE_REQUEST + work * FAIR_QUEUE_REQUEST),
            ("SNS", usage.topic_requests * TOPIC_REQUEST),
            ("HTTP API", invocations("ingest") * API_REQUEST),
            ("Logs", logs(usage)),
        ];
        Bill(each.map(|(what, dollars)| (what, dollars * MILLION)).into())
    }

    pub fn per_idle_month(template: &Template, minute: &IdleMinute) -> Self {
        let table = minute.write_units * WRITE_UNIT + minute.read_units * READ_UNIT;
        let polls = template.polled_queues as f64 * IDLE_POLLS_A_MINUTE;
        Bill(vec![
            ("Table", table * MINUTES_A_MONTH),
            ("Lambda", lambda(template, &minute.usage) * MINUTES_A_MONTH),
            ("SQS polling", polls * QUEUE_REQUEST * MINUTES_A_MONTH),
            ("Logs", logs(&minute.usage) * MINUTES_A_MONTH),
            ("Alarms", template.alarms as f64 * ALARM_MONTH),
            ("Metrics", METRICS * METRIC_MONTH),
            ("Dashboard", DASHBOARD_MONTH),
        ])
    }
}

/// The functions were timed on a whole core, so their CPU time is stretched to Lambda's share of one.
fn lambda(template: &Template, usage: &Warm) -> f64 {
    let stretch = (WHOLE_CORE_MB / template.memory_mb - 1.0).max(0.0);
    let seconds = usage.sum(|it| it.duration_ms + it.cpu_ms * stretch) / 1e3;
    let duration = seconds * template.memory_mb / 1024.0 * ARM_GB_SECOND;
    duration + usage.sum(|it| it.invocations) * INVOCATION
}

fn logs(usage: &Warm) -> f64 {
    usage.sum(|it| it.log_bytes + it.invocations * PLATFORM_LOG_BYTES) * LOG_BYTE
}
