//! What each event type has been doing, and whether it has gone silent.

use std::collections::HashMap;

use super::Pipeline;
use crate::{
    catalog::EventType,
    clock::{MINUTE, Time},
    store::{Counts, Result},
};

pub struct Activity<'a> {
    pub event_type: &'a EventType,
    pub counts: Counts,
    /// To the minute.
    pub last_seen: Option<Time>,
    /// Whether it has not arrived for longer than `expect_every`. Judged only across tenants.
    pub is_silent: bool,
}

impl Pipeline {
    pub async fn activity(&self, tenant: Option<&str>) -> Result<Vec<Activity<'_>>> {
        let (cells, expected) =
            tokio::try_join!(self.table.cells(tenant), self.table.expectations())?;
        let cells: HashMap<_, _> =
            cells.iter().map(|cell| ((&cell.source, &cell.kind), cell)).collect();
        let activity = self.catalog.event_types().map(|event_type| {
            let cell = cells.get(&(&event_type.source, &event_type.name));
            let last_seen = cell.and_then(|cell| cell.last_seen);
            // The last event came some time in its minute, and may take another to be counted.
            let since = last_seen.or(expected.since(&event_type.source, &event_type.name));
            let due = since
                .zip(event_type.expect_every)
                .map(|(since, every)| since + every.0 + MINUTE * 2);
            Activity {
                event_type,
                counts: cell.copied().into_iter().sum(),
                last_seen,
                is_silent: tenant.is_none() && due.is_some_and(|due| due < self.now()),
            }
        });
        Ok(activity.collect())
    }

    pub(super) async fn silent_types(&self) -> Result<Vec<String>> {
        if self.catalog.event_types().all(|event_type| event_type.expect_every.is_none()) {
            return Ok(Vec::new());
        }
        let silent = self.activity(None).await?.into_iter().filter(|activity| activity.is_silent);
        Ok(silent.map(|activity| activity.event_type.name.clone()).collect())
    }
}
