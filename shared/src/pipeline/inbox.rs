//! One recipient's inbox.

use super::Pipeline;
use crate::{
    event::Record,
    message::Shelf,
    store::{Cursor, Hit, List, Page, Result, Row, Stored, Walk},
};

/// Unread messages are counted up to this many.
pub const MAX_UNREAD: usize = 1000;

pub struct Inbox<'a> {
    pub pipeline: &'a Pipeline,
    pub tenant: &'a str,
    pub recipient: &'a str,
}

impl Inbox<'_> {
    pub fn holds(&self, record: &Record) -> bool {
        let message = record.message.as_ref().filter(|message| message.inbox.is_some());
        record.event.tenant == self.tenant
            && message.is_some_and(|message| message.recipient() == self.recipient)
    }

    /// Newest first.
    pub async fn list(
        &self,
        shelves: &[Shelf],
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<Stored<Record>>> {
        let feeds =
            shelves.iter().map(|shelf| List::Inbox(self.recipient, *shelf).feed(Some(self.tenant)));
        let held = |_: &Hit, row: &Row| {
            let record = row.decode::<Record>()?;
            let is_here = self.holds(&record)
                && record.message().shelf().is_some_and(|shelf| shelves.contains(&shelf));
            Ok(is_here.then_some(record))
        };
        self.pipeline.table.page(Walk::newest_first(feeds), from, take, held).await
    }

    pub async fn unread(&self) -> Result<usize> {
        Ok(self.list(&[Shelf::Unread], None, MAX_UNREAD).await?.items.len())
    }

    pub async fn archive(&self, record: &mut Stored<Record>) -> Result<()> {
        self.pipeline
            .table
            .update_message(record, |message| message.archive(self.pipeline.now()))
            .await
    }
}
