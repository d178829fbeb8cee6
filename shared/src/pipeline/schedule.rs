//! What runs once a minute: everything that picks up after a lost hint, an outage or a crash.

use std::time::Duration;

use super::{
    Health, Hint, RESERVE, Relay,
    relay::{BATCH, Report},
    search::with_trail,
};
use crate::{
    clock::{MINUTE, Time},
    store::{Beat, Counts, Hit, Item, List, Parked, Rebuild, Result, Row, Walk},
};

/// The most hints that one sweep sends. What is left is still due at the next.
const MAX_HINTS: usize = 50_000;

/// The relay may have hinted too. Two workers at the same instant would both ask for a send.
const HEAD_START: Duration = Duration::from_secs(3);

impl Relay {
    /// One run. Each job is tried even if another fails. Also returns what was newly counted.
    pub async fn tick(&self, deadline: Time) -> Result<(Health, Counts)> {
        let (table, now) = (&self.pipeline.table, self.pipeline.now());
        let until = deadline - RESERVE;
        // Trimming is in no hurry, and an idle stack should read little.
        let is_time_to_trim = (now.seconds() / 60) % 10 == 0;
        let (a, b, c, d, e, f, counted) = tokio::join!(
            self.beat(),
            table.note_catalog(&self.pipeline.catalog),
            self.sweep(List::Due, MINUTE, HEAD_START, until),
            async {
                if is_time_to_trim {
                    self.sweep(List::Review, Duration::ZERO, Duration::ZERO, until).await
                } else {
                    Ok(())
                }
            },
            self.publish_parked(until),
            self.rebuild(until),
            table.fold_counters(until),
        );
        [a, b, c, d, e, f].into_iter().collect::<Result<()>>()?;
        Ok((self.pipeline.health().await?, counted?))
    }

    async fn beat(&self) -> Result<()> {
        let (table, at) = (&self.pipeline.table, self.pipeline.now());
        let first = table.get::<Beat>(&Beat::only_key()).await?.map_or(at, |beat| beat.first);
        table.put(&Beat { first, at }).await
    }

    /// Hints at everything in `list` that is due within `ahead`, for `after` it is due.
    pub async fn sweep(
        &self,
        list: List<'_>,
        ahead: Duration,
        after: Duration,
        until: Time,
    ) -> Result<()> {
        let table = &self.pipeline.table;
        let walk = Walk::forwards([list.feed(None)]).between(None, Some(table.now() + ahead));
        let mut due = table.read(walk, None, 500);
        for _ in 0..MAX_HINTS / 500 {
            let hint = |hit: Hit| Hint {
                due: hit.time() + after,
                // Most of these repeat a hint of the relay's, and should not crowd those out.
                group: format!("{}-sweep", hit.tenant_tag()),
                key: hit.key,
            };
            let hints: Vec<_> = due.take(500).await?.into_iter().map(hint).collect();
            if self.send_hints(&hints).await == 0 || table.now() >= until {
                break;
            }
        }
        Ok(())
    }

    /// Publishes parked outcomes. One that is refused again stays, and holds up no other.
    pub async fn publish_parked(&self, until: Time) -> Result<()> {
        let table = &self.pipeline.table;
        let mut parked = table.read(Walk::forwards([Parked::feed()]), None, 200);
        while table.now() < until {
            let rows: Vec<_> =
                parked.take(200).await?.into_iter().filter_map(|hit| hit.row).collect();
            let publish = |rows: &[std::sync::Arc<Row>]| {
                let outcomes = rows.iter().map(|row| Ok(row.decode::<Parked>()?.into_value().0));
                let outcomes = outcomes.collect::<Result<Vec<_>>>();
                async move {
                    let outcomes = outcomes?;
                    let accepted = self.topic.publish(&outcomes).await;
                    for (outcome, _) in outcomes.into_iter().zip(&accepted).filter(|(_, ok)| **ok) {
                        table.delete(&Parked(outcome).key()).await?;
                    }
                    Result::<_>::Ok(accepted.contains(&true))
                }
            };
            let batches: Vec<_> = rows.chunks(BATCH).map(publish).collect();
            if !futures_util::future::try_join_all(batches).await?.contains(&true) {
                break;
            }
        }
        Ok(())
    }

    /// Reports a stretch of the timeline that the stream may have lost. Resumes where it stopped.
    pub async fn rebuild(&self, until: Time) -> Result<()> {
        let table = &self.pipeline.table;
        let Some(mut rebuild) = table.get::<Rebuild>(&Rebuild::only_key()).await? else {
            return Ok(());
        };
        while table.now() < until {
            let feeds = [List::Records.feed(None), List::Marks.feed(None)];
            let walk = Walk::forwards(feeds).between(Some(rebuild.since), Some(rebuild.until));
            let keep = |hit: &Hit, row: &Row| Ok([(hit.time(), row.clone())]);
            let page = table.page(walk, rebuild.cursor.as_ref(), 500, keep).await?;

            let mut report = Report::new(&self.pipeline);
            for (at, row) in &page.items {
                let added =
                    with_trail(row, |trail| report.add(trail.iter().filter(|h| h.at == *at)));
                if let Err(error) = added {
                    self.bury_unreadable(&row.key, &error).await?;
                }
            }
            self.deliver(report).await?;

            if page.next.is_none() {
                return table.commit([table.deleting(&rebuild)]).await.map(drop);
            }
            rebuild.cursor = page.next;
            if !table.save(&mut rebuild).await?.won() {
                break;
            }
        }
        Ok(())
    }
}
