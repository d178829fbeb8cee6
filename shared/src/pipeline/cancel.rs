//! Cancellation.
//!
//! A message joins its key's roster and then looks for a cancellation; a canceller records the
//! cancellation and then reads the roster. So one always sees the other, and a conditional write on
//! the message decides which came first. If the send did, the message says so, and so does an outcome.

use super::{Pipeline, Shift, clear::Stop};
use crate::{
    event::Record,
    message::{Cancelled, Message, Status},
    store::{Cancellation, Cursor, Item, Member, Result, Row, Stored},
};

/// What became of one page of a roster.
#[derive(Default)]
pub struct Sweep {
    pub cancelled: usize,
    pub too_late: usize,
    /// Attempts were under way, and the page must be gone through again when they have ended.
    pub under_way: usize,
    pub next: Option<Cursor>,
}

fn applies(cancellation: &Cancellation, record: &Record) -> bool {
    let cancellable = record.message().intent.terms.cancel.as_ref();
    cancellable.is_some_and(|cancellable| cancellable.since < cancellation.at)
}

impl Pipeline {
    /// From now on no message with this key starts an attempt without seeing it.
    pub async fn record_cancellation(&self, cancellation: &Cancellation) -> Result<()> {
        let mut latest = self.table.get_or(cancellation.clone()).await?;
        let is_new = latest.is_new();
        let advance = |latest: &mut Cancellation| {
            let is_later = latest.at < cancellation.at;
            if is_later {
                *latest = cancellation.clone();
            }
            is_later || (is_new && latest.at == cancellation.at)
        };
        self.table.update(&mut latest, advance).await
    }

    pub async fn sweep_roster(
        &self,
        cancellation: &Cancellation,
        from: Option<&Cursor>,
    ) -> Result<Sweep> {
        let member = |_: &_, row: &Row| Ok([row.decode::<Member>()?.into_value()]);
        let page =
            self.table.page(self.table.roster(&cancellation.roster), from, 50, member).await?;
        let cancel = async |member: &Member| {
            let result = match self.table.message_at(&member.record).await? {
                Some(record) if !applies(cancellation, &record) => return Ok(Cancelled::Ended),
                Some(mut record) => self.cancel(&mut record, &cancellation.by).await?,
                None => Cancelled::Ended,
            };
            if result != Cancelled::UnderWay {
                self.table.delete(&member.key()).await?;
            }
            Result::Ok(result)
        };
        let results = futures_util::future::try_join_all(page.items.iter().map(cancel)).await?;
        let count = |result| results.iter().filter(|other| **other == result).count();
        Ok(Sweep {
            cancelled: count(Cancelled::InTime),
            too_late: count(Cancelled::TooLate),
            under_way: count(Cancelled::UnderWay),
            next: page.next,
        })
    }

    pub async fn cancel(&self, record: &mut Stored<Record>, by: &str) -> Result<Cancelled> {
        let mut result = Cancelled::Ended;
        let cancel = |message: &mut Message| {
            let before = message.history().len();
            result = message.cancel(self.now(), by);
            message.history().len() > before
        };
        self.table.update_message(record, cancel).await?;
        self.after_ending(record).await;
        Ok(result)
    }

    pub(super) async fn is_cancelled(&self, record: &Record) -> Result<bool> {
        Ok(self.cancellation_of(record).await?.is_some())
    }

    async fn cancellation_of(&self, record: &Record) -> Result<Option<Stored<Cancellation>>> {
        let Some(cancellable) = &record.message().intent.terms.cancel else { return Ok(None) };
        Ok(self
            .table
            .cancellation(&cancellable.roster)
            .await?
            .filter(|cancellation| applies(cancellation, record)))
    }
}

impl Shift<'_> {
    pub(super) async fn respect_cancellation(&self, record: &Record) -> Result<(), Stop> {
        // Whoever made the message may have died before entering it.
        if let Some(member) = self.pipeline.cancel_member(record) {
            self.table.put(&member).await?;
        }
        self.stop_if_cancelled(record).await
    }

    pub(super) async fn stop_if_cancelled(&self, record: &Record) -> Result<(), Stop> {
        match self.pipeline.cancellation_of(record).await? {
            Some(cancellation) => {
                Err(Stop::End(Status::Cancelled, record.message().cancelled_by(&cancellation.by)))
            }
            None => Ok(()),
        }
    }
}
