//! Failed messages and dead letters, grouped by what went wrong.

use std::collections::BTreeMap;

use tocsin_domain::{channel::Channel, job::Work, page::PageRequest, time::Time};
use tocsin_store::{AnyItem, Result};

use super::selection::Selector;
use crate::Resources;

/// Only this many of the newest are grouped.
const MAX_GROUPED: usize = 5000;

/// What a group has in common, which is also the filter that selects it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FailureCause {
    pub reason: String,
    pub kind: Option<String>,
    pub channel: Option<Channel>,
}

pub struct CauseTotals {
    pub count: usize,
    /// Of the newest.
    pub detail: String,
    pub first: Time,
    pub last: Time,
}

pub struct FailureCauses {
    selector: Selector,
}

impl FailureCauses {
    pub fn new(resources: &Resources) -> Self {
        FailureCauses { selector: Selector::new(resources) }
    }

    /// Groups what `repair` would go through, the largest group first. Also says if that was all.
    pub async fn of(&self, repair: &Work) -> Result<(Vec<(FailureCause, CauseTotals)>, bool)> {
        let (mut groups, mut seen, mut from) =
            (BTreeMap::<FailureCause, CauseTotals>::new(), 0, None);
        loop {
            let page = self.selector.page(repair, PageRequest::new(from.as_ref(), 1000)).await?;
            // A filter that matches little gives short pages, and each counts in full.
            seen += 1000;
            from = page.next;
            for (cause, detail, at) in page.items.iter().filter_map(cause_of) {
                let first =
                    || CauseTotals { count: 0, detail: detail.to_owned(), first: at, last: at };
                let group = groups.entry(cause).or_insert_with(first);
                group.count += 1;
                group.first = group.first.min(at);
            }
            if from.is_none() || seen >= MAX_GROUPED {
                break;
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.count));
        Ok((groups, from.is_none()))
    }
}

fn cause_of(item: &AnyItem) -> Option<(FailureCause, &str, Time)> {
    Some(match item {
        AnyItem::Record(record) => {
            let (message, kind) = (record.message(), Some(record.event.kind.clone()));
            let (why, channel) = (message.why()?, Some(message.spec.channel));
            (
                FailureCause { reason: why.reason.to_string(), kind, channel },
                &why.detail,
                message.changed_at(),
            )
        }
        AnyItem::DeadLetter(letter) => {
            let (refusal, event) = (letter.current_refusal(), letter.event.as_ref());
            let (reason, kind) =
                (refusal.reason.to_string(), event.map(|event| event.kind.clone()));
            (FailureCause { reason, kind, channel: None }, &refusal.detail, letter.at)
        }
        _ => return None,
    })
}
