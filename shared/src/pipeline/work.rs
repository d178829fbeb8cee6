//! Works through hints from the work queue, and through the dead-letter queues.
//!
//! A hint only names a record. What to do, and whether anything is due at all, the table says.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::{StreamExt, stream};

use super::{CONCURRENCY, Original, QueueRecord, Shift, attempt::Caller};
use crate::{
    clock::SECOND,
    dead_letter::Reason,
    event::{Phase, Record},
    message::Status,
    store::{Key, Kind, Result, Stored},
};

impl Shift<'_> {
    /// Returns the ids of the records that must come back.
    pub async fn follow_hints(&self, records: &[QueueRecord]) -> Vec<String> {
        self.each(records, |record| async move {
            match serde_json::from_str::<Key>(&record.body) {
                Ok(key) => self.work_on(&key).await,
                Err(_) => dropped("malformed"),
            }
        })
        .await
    }

    /// Moves what an intake queue gave up on into the table, where it can be found and replayed.
    pub async fn drain_intake(&self, records: &[QueueRecord]) -> Vec<String> {
        self.each(records, |record| async move {
            let why = Reason::Exhausted
                .because("processing it kept failing; the consumer's log says why");
            // Examining it may be what keeps failing.
            let examine = || self.pipeline.examine(&record.body, &record.arrival, true);
            let originals = match catch_unwind(AssertUnwindSafe(examine)) {
                Ok(pieces) => pieces.into_iter().map(|piece| piece.original).collect(),
                Err(_) => vec![Original::unread(record)],
            };
            for original in &originals {
                self.pipeline.bury(original, why.clone()).await?;
                if let Some(event) = &original.event {
                    self.pipeline.watch(event).await?;
                }
            }
            Ok(())
        })
        .await
    }

    /// Sets aside the records whose hints the work queue gave up on, so they are not hinted for ever.
    pub async fn drain_hints(&self, records: &[QueueRecord]) -> Vec<String> {
        self.each(records, |record| async move {
            let why =
                Reason::Exhausted.because("work on it kept failing; the retrier's log says why");
            match serde_json::from_str::<Key>(&record.body) {
                Ok(key) if Kind::of(&key) == Some(Kind::Job) => {
                    self.pipeline.fail_job_if_stuck(&key).await
                }
                Ok(key) => self.pipeline.set_aside(&key, why).await,
                Err(_) => dropped("malformed"),
            }
        })
        .await
    }

    async fn each<'a, F: Future<Output = Result<()>>>(
        &self,
        records: &'a [QueueRecord],
        work: impl Fn(&'a QueueRecord) -> F,
    ) -> Vec<String> {
        let each = records.iter().map(|record| {
            let work = Box::pin(work(record));
            async move { (!self.guard(&record.id, work).await).then(|| record.id.clone()) }
        });
        let results = stream::iter(each.collect::<Vec<_>>()).buffer_unordered(CONCURRENCY);
        results.collect::<Vec<_>>().await.into_iter().flatten().collect()
    }

    async fn work_on(&self, key: &Key) -> Result<()> {
        let Some(row) = self.table.row(key).await? else { return dropped("gone") };
        match Kind::of(key) {
            Some(Kind::Event | Kind::Message) => self.advance(row.decode()?).await,
            Some(Kind::DeadLetter) => self.pipeline.review_letter(row.decode()?).await,
            Some(Kind::Upload) => self.table.review_upload(row.decode()?).await,
            Some(Kind::Job) => self.pipeline.step_job(&mut row.decode()?, self.deadline).await,
            _ => dropped("malformed"),
        }
    }

    async fn advance(&self, mut record: Stored<Record>) -> Result<()> {
        let now = self.now();
        let phase = record.ledger.as_ref().map(|ledger| &ledger.phase);
        match (record.message.as_ref().filter(|message| message.is_due(now)), phase) {
            (Some(message), _) if message.status() == Status::Sending => {
                let schedule = self.pipeline.catalog.settings.schedule();
                record.message_mut().abandon(now, schedule, fastrand::f64());
                if self.save_progress(&mut record).await?.won() {
                    self.log_attempt(&record);
                }
                Ok(())
            }
            (Some(_), _) => {
                let event = self.pipeline.event_of(&record).await?;
                self.attempt(&mut record, &event, Caller::Worker).await.map(drop)
            }
            (_, Some(Phase::FanningOut(fan_out))) if !fan_out.leased || fan_out.due <= now => {
                self.resume_fan_out(record).await
            }
            (_, Some(Phase::Review(at))) if *at <= now + SECOND => {
                self.pipeline.review(record).await
            }
            // Whoever made it wait has arranged another hint.
            _ => Ok(()),
        }
    }
}

fn dropped(why: &'static str) -> Result<()> {
    tracing::warn!(why, "hint dropped");
    Ok(())
}
