//! The lists that a record is in, and when it expires.

use std::time::Duration;

use tocsin_domain::{
    history::HistoryEntry,
    id::ItemKey,
    message::{State, Status},
    record::{Phase, Record},
    time::Time,
};

use crate::{
    layout::{IndexKeys, List, Position, on_timeline},
    record_key,
    table::{Item, format},
};

impl Item for Record {
    fn key(&self) -> ItemKey {
        record_key(self)
    }

    fn format(&self) -> u32 {
        let of_plan = || self.fan_out()?.format;
        self.message
            .as_ref()
            .map(format::of_message)
            .or_else(of_plan)
            .unwrap_or(format::FIRST_FORMAT)
    }

    fn tenant(&self) -> Option<&str> {
        Some(&self.event.tenant)
    }

    fn expires(&self, retention: Duration) -> Option<Time> {
        self.needed_until(retention).filter(|_| self.is_whole())
    }

    fn index_keys(&self) -> Vec<IndexKeys> {
        let (key, tenant) = (self.key(), Some(self.event.tenant.as_str()));
        let position = Position::new(self.created(), tenant, &key);
        let kin = self.event.correlation.as_deref().or(self.cause());
        let mut index_keys = on_timeline(List::Records, &position, kin);
        let recipient =
            self.message.as_ref().map(|message| (message.recipient(), message.folder()));
        let about = self.ledger.as_ref().and_then(|ledger| ledger.about.as_deref());
        let by_recipient = match &recipient {
            Some((recipient, _)) if recipient.is_empty() => None,
            Some((recipient, Some(folder))) => Some(List::Inbox(recipient, *folder)),
            Some((recipient, None)) => Some(List::To(recipient)),
            None => about.map(List::About),
        };
        index_keys.extend(by_recipient.into_iter().flat_map(|list| list.index_keys(&position)));
        if let Some((list, at)) = state_list(self) {
            index_keys.extend(list.index_keys(&Position::new(at, tenant, &key)));
        }
        index_keys
    }

    fn history(&self) -> Vec<HistoryEntry<'_>> {
        Record::history(self)
    }
}

/// Its list in the state index, and its time there.
fn state_list(record: &Record) -> Option<(List<'_>, Time)> {
    if let Some(message) = &record.message {
        return match *message.state() {
            State::Pending { due } | State::Sending { due: Some(due), .. } => {
                Some((List::Due, due))
            }
            State::Sending { due: None, .. } | State::Ended(Status::Sent) => None,
            State::Ended(status) => Some((List::Ended(status), message.changed_at())),
        };
    }
    match &record.ledger.as_ref()?.phase {
        Phase::Whole => None,
        Phase::FanningOut(fan_out) => Some((List::Due, fan_out.due)),
        Phase::Expiring(at) => Some((List::Expiring, *at)),
    }
}
