//! Puts a digest together.

use async_trait::async_trait;
use futures_util::future::try_join_all;
use tocsin_domain::{
    message::{Carried, Message, Reason, Status},
    time::{SECOND, Time},
};
use tocsin_store::{Race, RecordStore, Result, RosterEntry, RosterStore, ledger_key};

use super::select::{Member, MemberSelector, fitting, size};
use crate::{
    Resources,
    checks::{Blocked, Candidate, Check, render::Renderer},
    logging::tolerate,
};

/// How many are taken in by one transaction.
const STEP: usize = 50;

/// How often it starts again because a member changed meanwhile.
const MAX_TRIES: usize = 10;

pub(in crate::checks) struct GatherDigest {
    selector: MemberSelector,
    renderer: Renderer,
    store: RosterStore,
    records: RecordStore,
}

#[async_trait]
impl Check for GatherDigest {
    async fn run(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let Some(ours) = entry_of(candidate) else { return Ok(()) };
        for _ in 0..MAX_TRIES {
            let members = self.selector.members(candidate, &ours).await?;
            if members.is_empty() && !candidate.message().carries_others() {
                return Ok(());
            }
            let draft = self.renderer.draft(candidate).await?;
            let render = |members: &[Member]| {
                let (earlier, later): (Vec<_>, Vec<_>) =
                    members.iter().partition(|it| it.is_earlier);
                draft.render_with(
                    candidate,
                    earlier.iter().map(|it| &it.event),
                    later.iter().map(|it| &it.event),
                )
            };
            let members = fitting(members, |members| render(members).is_ok());
            let content = render(&members)?;
            if candidate.is_dry_run || self.take_in(candidate, members).await? {
                candidate.content = Some(content);
                return Ok(());
            }
        }
        Err(Blocked::Wait(
            Reason::Digest.because("its digest keeps changing"),
            candidate.now() + SECOND,
        ))
    }
}

fn entry_of(candidate: &Candidate<'_>) -> Option<RosterEntry> {
    RosterEntry::in_digest(candidate.record, candidate.now())
        .filter(|_| candidate.message().is_gathering())
}

impl GatherDigest {
    pub fn new(resources: &Resources) -> Self {
        GatherDigest {
            selector: MemberSelector::new(resources),
            renderer: Renderer::new(resources),
            store: resources.store.rosters.clone(),
            records: resources.store.records.clone(),
        }
    }

    /// For a message that cannot reach its recipient. Its events end with it, so that their fallbacks
    /// all get their turn at once, and go as one digest.
    pub async fn gather_unsent(&self, candidate: &mut Candidate<'_>) -> Result<(), Blocked> {
        let Some(ours) = entry_of(candidate).filter(|_| candidate.person.is_some()) else {
            return Ok(());
        };
        for _ in 0..MAX_TRIES {
            let members = self.selector.members(candidate, &ours).await?;
            if self.take_in(candidate, members).await? {
                break;
            }
        }
        Ok(())
    }

    /// False if a member had changed. Those of earlier transactions stay taken in.
    async fn take_in(
        &self,
        candidate: &mut Candidate<'_>,
        mut members: Vec<Member>,
    ) -> Result<bool, Blocked> {
        for members in members.chunks_mut(STEP) {
            let now = candidate.now();
            let mut carrier = candidate.record.clone();
            let mut writes = Vec::new();
            for member in &mut *members {
                add_to(carrier.message_mut(), member, now);
                writes.push(self.records.saving(&member.record).await?);
            }
            match self.records.save_together_if_unchanged(&mut carrier, writes).await? {
                Race::Won => *candidate.record = carrier,
                Race::Lost(current) if candidate.record.is_same_version(current.as_deref()) => {
                    return Ok(false);
                }
                Race::Lost(current) => return Err(Blocked::Lost(current)),
            }
            let left = try_join_all(members.iter().map(|member| self.store.leave(&member.entry)));
            tolerate("leave a digest's roster", left.await.map(drop));
        }
        Ok(true)
    }
}

fn add_to(carrier: &mut Message, member: &mut Member, now: Time) {
    let own = size(carrier);
    let carried = carrier.carried.get_or_insert(Carried { bytes: own, ..Carried::default() });
    let key = ledger_key(&member.record.event);
    if member.is_earlier {
        let before = carried.before.get_or_insert(0);
        carried.events.insert(*before, key);
        *before += 1;
    } else {
        carried.events.push(key);
    }
    let message = member.record.message_mut();
    carried.bytes += size(message);
    // A digest expires with the last of its events.
    let expiries = carrier.spec.options.expires.zip(message.spec.options.expires);
    carrier.spec.options.expires = expiries.map(|(ours, theirs)| ours.max(theirs));
    message.digested_into = Some(carrier.spec.id);
    message.end(
        now,
        Status::Skipped,
        Reason::Digested.because(format!("into message {}", carrier.spec.id)),
    );
}
