//! Works through a batch from an intake queue.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};

use super::{CONCURRENCY, Piece, Shift, Verdict};
use crate::{intake::Arrival, message::Order};

/// One message from a queue.
#[derive(Clone)]
pub struct QueueRecord {
    pub id: String,
    pub body: String,
    pub arrival: Arrival,
    /// Its message group, on a FIFO queue.
    pub group: Option<String>,
}

/// A record and one of the things in it; `None` if examining it panicked.
type Job<'a> = (&'a QueueRecord, Option<Piece<'a>>);

impl Shift<'_> {
    /// Returns the ids of the records that must come back.
    pub async fn consume(&self, records: &[QueueRecord]) -> Vec<String> {
        let mut lines = IndexMap::<String, Vec<Job>>::new();
        for record in records {
            let examine = || self.pipeline.examine(&record.body, &record.arrival, false);
            let pieces = catch_unwind(AssertUnwindSafe(examine));
            for piece in pieces.map_or(vec![None], |pieces| pieces.into_iter().map(Some).collect())
            {
                let job = (record, piece);
                lines.entry(line_of(&job)).or_default().push(job);
            }
        }
        let lines: Vec<_> = lines.into_values().map(|line| self.work_through(line)).collect();
        let failed = stream::iter(lines).buffer_unordered(CONCURRENCY).concat().await;
        failed.into_iter().collect::<IndexSet<_>>().into_iter().collect()
    }

    /// One after another. After a failure the rest are left untouched, to keep their order.
    async fn work_through(&self, mut line: Vec<Job<'_>>) -> Vec<String> {
        if line[0].0.group.is_none() {
            line.sort_by_cached_key(|job| Some(order_of(job)?.sequence.clone()));
        }
        let mut failed = Vec::new();
        for (record, piece) in line {
            let done = match piece {
                Some(piece) if failed.is_empty() => {
                    let take =
                        async { self.pipeline.take_or_bury(piece, Some(self)).await.map(drop) };
                    self.guard(&record.id, Box::pin(take)).await
                }
                _ => false,
            };
            if !done {
                failed.push(record.id.clone());
            }
        }
        failed
    }
}

fn order_of<'a>(job: &'a Job) -> Option<&'a Order> {
    match &job.1.as_ref()?.verdict {
        Verdict::Take(examined) => examined.plan.place.as_ref(),
        _ => None,
    }
}

/// Jobs with the same name here must not run side by side.
fn line_of(job: &Job) -> String {
    let event = job.1.as_ref().and_then(|piece| piece.original.event.as_ref());
    match (&job.0.group, order_of(job), event) {
        (Some(group), ..) => format!("group {group}"),
        (_, Some(order), _) => format!("order {}", order.lane),
        (_, _, Some(event)) => format!("event {} {} {}", event.tenant, event.source, event.id),
        _ => format!("record {}", job.0.id),
    }
}
