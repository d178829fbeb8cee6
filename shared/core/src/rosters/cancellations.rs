//! Cancellation.
//!
//! A message joins its key's roster and then looks for a cancellation; a canceller records the
//! cancellation and then reads the roster. So one always sees the other, and a conditional write on
//! the message decides which came first. If the send did, the message says so, and so does an outcome.

use std::{sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use tocsin_domain::{
    message::{Cancelled, Message, Moment},
    page::{Cursor, PageRequest},
    record::Record,
    time::Clock,
};
use tocsin_store::{Cancellation, RecordStore, Result, RosterEntry, RosterStore, Stored};

use super::Rosters;
use crate::Resources;

/// What became of the messages with a cancel key.
#[derive(Default)]
pub struct CancelCounts {
    pub cancelled: usize,
    pub too_late: usize,
    /// Attempts that were under way. The roster must be gone through again when they have ended.
    pub under_way: usize,
    /// Where the rest of the roster begins.
    pub next: Option<Cursor>,
}

fn applies(cancellation: &Cancellation, record: &Record) -> bool {
    let cancellable = record.message().spec.options.cancel.as_ref();
    cancellable.is_some_and(|cancellable| cancellable.since < cancellation.at)
}

/// A digest is put together just before it goes, and is not taken apart again.
fn is_in_a_digest(message: &Message) -> bool {
    message.digested_into.is_some() || (message.carries_others() && message.is_unfinished())
}

pub struct Cancellations {
    store: RosterStore,
    records: RecordStore,
    rosters: Rosters,
    clock: Arc<dyn Clock>,
}

impl Cancellations {
    pub fn new(resources: &Resources) -> Self {
        Cancellations {
            store: resources.store.rosters.clone(),
            records: resources.store.records.clone(),
            rosters: Rosters::new(resources),
            clock: resources.clock.clone(),
        }
    }

    /// Cancels the messages of events up to now, for as long as `limit` allows. `by` is in words.
    pub async fn cancel_by_key(
        &self,
        roster: String,
        by: String,
        limit: Duration,
    ) -> Result<CancelCounts> {
        let now = self.clock.now();
        let at = Moment { time: now, arrived: now, event: by.clone() };
        let cancellation = Cancellation { roster, at, by };
        self.record(&cancellation).await?;
        let mut total = CancelCounts::default();
        loop {
            let page = self.cancel_page(&cancellation, total.next.as_ref()).await?;
            total.cancelled += page.cancelled;
            total.too_late += page.too_late;
            total.under_way += page.under_way;
            total.next = page.next;
            if total.next.is_none() || self.clock.now() >= now + limit {
                return Ok(total);
            }
        }
    }

    pub(crate) async fn record(&self, cancellation: &Cancellation) -> Result<()> {
        self.store.record_cancellation(cancellation).await
    }

    pub(crate) async fn cancel_page(
        &self,
        cancellation: &Cancellation,
        from: Option<&Cursor>,
    ) -> Result<CancelCounts> {
        let page = self.store.page(&cancellation.roster, PageRequest::new(from, 50)).await?;
        let cancel = async |entry: &RosterEntry| {
            let result = match self.records.message_at(&entry.record).await? {
                Some(record) if !applies(cancellation, &record) => return Ok(Cancelled::Ended),
                Some(mut record) => {
                    self.cancel_unless(&mut record, &cancellation.by, is_in_a_digest).await?
                }
                None => Cancelled::Ended,
            };
            if result != Cancelled::UnderWay {
                self.store.leave(entry).await?;
            }
            Result::Ok(result)
        };
        let results = try_join_all(page.items.iter().map(cancel)).await?;
        let count = |result| results.iter().filter(|other| **other == result).count();
        Ok(CancelCounts {
            cancelled: count(Cancelled::InTime),
            too_late: count(Cancelled::TooLate),
            under_way: count(Cancelled::UnderWay),
            next: page.next,
        })
    }

    /// Cancels the message, with all that it carries.
    pub async fn cancel(&self, record: &mut Stored<Record>, by: &str) -> Result<Cancelled> {
        self.cancel_unless(record, by, |_| false).await
    }

    async fn cancel_unless(
        &self,
        record: &mut Stored<Record>,
        by: &str,
        is_too_late: fn(&Message) -> bool,
    ) -> Result<Cancelled> {
        let mut result = Cancelled::Ended;
        let cancel = |message: &mut Message| {
            let before = message.steps().len();
            result = if is_too_late(message) {
                Cancelled::TooLate
            } else {
                message.cancel(self.clock.now(), by)
            };
            message.steps().len() > before
        };
        self.records.update_message(record, cancel).await?;
        self.rosters.after_ending(record).await;
        Ok(result)
    }

    /// The cancellation that applies to the message in `record`, if there is one.
    pub(crate) async fn of(&self, record: &Record) -> Result<Option<Cancellation>> {
        let Some(cancellable) = &record.message().spec.options.cancel else { return Ok(None) };
        let latest = self.store.cancellation(&cancellable.roster).await?;
        Ok(latest.filter(|cancellation| applies(cancellation, record)))
    }
}
