//! Whether a rule means this person: its `when`, the groups in its `except`, and its `unless_read`.

use std::sync::Arc;

use async_trait::async_trait;
use tocsin_catalog::{
    Catalog,
    template::{Expression, TemplateScope},
};
use tocsin_domain::message::Reason;
use tocsin_store::{GroupStore, Membership, Result};

use super::{Blocked, Candidate, Check};
use crate::{Resources, rosters::Rosters};

pub(super) struct IsInAudience {
    groups: GroupStore,
    catalog: Arc<Catalog>,
}

impl IsInAudience {
    pub fn new(resources: &Resources) -> Self {
        IsInAudience { groups: resources.store.groups.clone(), catalog: resources.catalog.clone() }
    }

    /// The condition as it was when the event came. The catalog's is used only because it is compiled.
    fn ask(&self, source: &str, candidate: &Candidate<'_>) -> Result<(), Blocked> {
        let rule = self.catalog.rule(&candidate.event.meta, &candidate.message().spec.rule);
        let compiled =
            rule.and_then(|rule| rule.condition.as_ref()).filter(|it| it.source() == source);
        let scope =
            TemplateScope::of(candidate.event).with_recipient(&candidate.person().recipient);
        match compiled.unwrap_or(&Expression::new(source.to_owned())).holds(&scope) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Blocked::skip(Reason::Excluded, format!("`{source}` is false"))),
            Err(error) if error.missing => {
                Err(Blocked::skip(Reason::Excluded, format!("`when` cannot hold: {error}")))
            }
            Err(error) => Err(Blocked::fail(Reason::Template, format!("`when`: {error}"))),
        }
    }
}

#[async_trait]
impl Check for IsInAudience {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let message = candidate.message();
        if message.carries_others() {
            return Ok(());
        }
        if let Some(condition) = &message.spec.options.condition {
            self.ask(condition, candidate)?;
        }
        for group in &message.spec.options.except_groups {
            let tenant = candidate.record.event.tenant.clone();
            let membership =
                Membership { tenant, group: group.clone(), recipient: message.person() };
            if self.groups.has(&membership).await? {
                return Err(Blocked::skip(
                    Reason::Excluded,
                    format!("the recipient is in group `{group}`"),
                ));
            }
        }
        Ok(())
    }
}

pub(super) struct NotRead {
    rosters: Rosters,
}

impl NotRead {
    pub fn new(resources: &Resources) -> Self {
        NotRead { rosters: Rosters::new(resources) }
    }
}

#[async_trait]
impl Check for NotRead {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let message = candidate.message();
        if message.carries_others() {
            return Ok(());
        }
        let others = self.rosters.carriers_of(&message.spec.options.unless_read).await?;
        match others.iter().find(|other| other.was_read_or_archived()) {
            Some(read) => Err(Blocked::skip(
                Reason::AlreadyRead,
                format!("the message of rule `{}` was read or archived", read.spec.rule),
            )),
            None => Ok(()),
        }
    }
}
