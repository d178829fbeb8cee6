//! Works through a batch from an intake queue.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::{StreamExt, stream};
use indexmap::IndexMap;

use super::{Admission, CONCURRENCY, Examined, Shift};
use crate::{
    dead_letter::Refusal,
    intake::{self, Arrival},
    store::Result,
};

/// One message from a queue.
#[derive(Clone)]
pub struct QueueRecord {
    pub id: String,
    pub body: String,
    pub arrival: Arrival,
    /// Its message group, on a FIFO queue.
    pub group: Option<String>,
}

/// A record and what examining it gave; `None` if that panicked.
type Job<'a> = (&'a QueueRecord, Option<Result<Examined, Refusal>>);

impl Shift<'_> {
    /// Returns the ids of the records that must come back.
    pub async fn consume(&self, records: &[QueueRecord]) -> Vec<String> {
        let mut lines = IndexMap::<String, Vec<Job>>::new();
        for record in records {
            let examine =
                || self.pipeline.examine(intake::read(&record.body, &record.arrival)?, false);
            let job = (record, catch_unwind(AssertUnwindSafe(examine)).ok());
            lines.entry(line_of(&job)).or_default().push(job);
        }
        let lines: Vec<_> = lines.into_values().map(|line| self.work_through(line)).collect();
        stream::iter(lines).buffer_unordered(CONCURRENCY).concat().await
    }

    /// One after another. After a failure the rest are left untouched, to keep their order.
    async fn work_through(&self, mut line: Vec<Job<'_>>) -> Vec<String> {
        if line[0].0.group.is_none() {
            line.sort_by_cached_key(|job| Some(examined(job)?.order()?.sequence.clone()));
        }
        let mut failed = Vec::new();
        for (record, examined) in line {
            let done = match examined {
                Some(examined) if failed.is_empty() => {
                    self.guard(&record.id, Box::pin(self.take(record, examined))).await
                }
                _ => false,
            };
            if !done {
                failed.push(record.id.clone());
            }
        }
        failed
    }

    async fn take(&self, record: &QueueRecord, examined: Result<Examined, Refusal>) -> Result<()> {
        let refusal = match examined {
            Ok(examined) => match self.pipeline.admit(examined, Some(self)).await? {
                Admission::New(_) | Admission::Repeat(_) => return Ok(()),
                Admission::Conflict(refusal) => refusal,
            },
            Err(refusal) => refusal,
        };
        self.pipeline.bury(record, refusal).await.map(drop)
    }
}

fn examined<'a>(job: &'a Job) -> Option<&'a Examined> {
    job.1.as_ref()?.as_ref().ok()
}

/// Records with the same name here must not run side by side.
fn line_of(job: &Job) -> String {
    match (&job.0.group, examined(job)) {
        (Some(group), _) => format!("group {group}"),
        (None, Some(examined)) => match examined.order() {
            Some(order) => format!("order {}", order.lane),
            None => format!("event {}", examined.event.head.key().sk),
        },
        (None, None) => format!("record {}", job.0.id),
    }
}
