//! Versions of the stored format.
//!
//! An item is written in the oldest format that holds all of it, so that after a rollback the older
//! release can still read whatever does not use something newer. Format 2 only adds fields, so an item of
//! format 1 is read as it is. Every item's JSON is read here, so this is where one would be upgraded.

use serde::de::DeserializeOwned;
use tocsin_domain::{
    id::ItemKey,
    message::{DeliveryOptions, Message, MessageSpec},
    plan::Task,
    recipient::{Audience, Recipient},
};

use crate::{Result, StoreError};

pub(crate) const FIRST_FORMAT: u32 = 1;

/// The newest that this release reads.
pub(crate) const FORMAT: u32 = 2;

pub(super) fn read_item<T: DeserializeOwned>(key: &ItemKey, format: u32, json: &str) -> Result<T> {
    if format > FORMAT {
        return Err(StoreError::Newer(key.clone(), format));
    }
    serde_json::from_str(json).map_err(|error| StoreError::Unreadable(key.clone(), error.column()))
}

/// The format that a stored plan needs, if it is not the first.
pub fn format_of_plan(tasks: &[Task]) -> Option<u32> {
    let of_task = |task: &Task| match task {
        Task::Remember(recipient) => of_recipient(recipient),
        Task::Message(spec) => of_spec(spec),
        Task::Group(_, rule) => {
            of_options(&rule.options).max(second_if(rule.unless_read.is_some()))
        }
        Task::Cancel(..) => FIRST_FORMAT,
    };
    tasks.iter().map(of_task).max().filter(|format| *format > FIRST_FORMAT)
}

pub(crate) fn of_message(message: &Message) -> u32 {
    let is_reordered = message.carried.as_ref().is_some_and(|carried| carried.before.is_some());
    of_spec(&message.spec).max(second_if(is_reordered || message.readdressed.is_some()))
}

pub(crate) fn of_recipient(recipient: &Recipient) -> u32 {
    second_if(recipient.data.is_some())
}

pub(crate) fn second_if(uses_it: bool) -> u32 {
    if uses_it { 2 } else { FIRST_FORMAT }
}

fn of_spec(spec: &MessageSpec) -> u32 {
    match &spec.to {
        Audience::Inline(recipient) => of_recipient(recipient).max(of_options(&spec.options)),
        _ => of_options(&spec.options),
    }
}

fn of_options(options: &DeliveryOptions) -> u32 {
    // Names every field, so that a new one cannot be forgotten here.
    let DeliveryOptions {
        category: _,
        urgent: _,
        not_before: _,
        expires: _,
        cancel: _,
        throttle: _,
        wakes: _,
        group: _,
        digest,
        follows,
        local,
        lifetime,
        condition,
        except_groups,
        unless_read,
    } = options;
    second_if(
        digest.as_ref().is_some_and(|digest| digest.opens.is_some())
            || follows.as_ref().is_some_and(|follows| follows.turn.is_some())
            || local.is_some()
            || lifetime.is_some()
            || condition.is_some()
            || !except_groups.is_empty()
            || !unless_read.is_empty(),
    )
}
