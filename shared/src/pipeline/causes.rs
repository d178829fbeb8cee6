//! Failed messages and dead letters, grouped by what went wrong.

use std::collections::BTreeMap;

use super::{Pipeline, jobs::Subject};
use crate::{channel::Channel, clock::Time, job::Work, store::Result, text::name_of};

/// Only this many of the newest are grouped.
const MAX_GROUPED: usize = 5000;

/// What a group has in common, which is also the filter that selects it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub reason: String,
    pub kind: Option<String>,
    pub channel: Option<Channel>,
}

pub struct Group {
    pub count: usize,
    /// Of the newest.
    pub detail: String,
    pub first: Time,
    pub last: Time,
}

impl Pipeline {
    /// Groups what `repair` would go through, the largest group first. Also says if that was all.
    pub async fn causes(&self, repair: &Work) -> Result<(Vec<(Cause, Group)>, bool)> {
        let (mut groups, mut seen, mut from) = (BTreeMap::<Cause, Group>::new(), 0, None);
        loop {
            let page = self.subjects(repair, from.as_ref(), 1000).await?;
            // A filter that matches little gives short pages, and each counts in full.
            (seen, from) = (seen + 1000, page.next);
            for (cause, detail, at) in page.items.iter().filter_map(cause_of) {
                let first = || Group { count: 0, detail: detail.to_owned(), first: at, last: at };
                let group = groups.entry(cause).or_insert_with(first);
                (group.count, group.first) = (group.count + 1, group.first.min(at));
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

fn cause_of(subject: &Subject) -> Option<(Cause, &str, Time)> {
    Some(match subject {
        Subject::Record(record) => {
            let (message, kind) = (record.message(), Some(record.event.kind.clone()));
            let (why, channel) = (message.why()?, Some(message.intent.channel));
            (
                Cause { reason: name_of(why.reason), kind, channel },
                &why.detail,
                message.changed_at(),
            )
        }
        Subject::Letter(letter) => {
            let (refusal, event) = (letter.current_refusal(), letter.event.as_ref());
            let (reason, kind) = (name_of(refusal.reason), event.map(|event| event.kind.clone()));
            (Cause { reason, kind, channel: None }, &refusal.detail, letter.at)
        }
    })
}
