//! Digests, cancellation, escalation and groups: their part of the workload, and what must hold of each.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};
use tocsin_core::operations::Messages;
use tocsin_domain::{
    channel::Channel,
    message::{AttemptStatus, Message, Reason, Status, Step},
    record::Record,
    time::Time,
};
use tocsin_store::{ledger_key, record_key};

use super::{
    checks::{Checked, Checker, ensure},
    workload::TENANTS,
};
use crate::{
    digests::digest_rule,
    support::{event_file, rule, sorted},
    world::World,
};

pub const KINDS: [&str; 9] =
    ["Digest", "Digest", "Digest", "Remind", "Remind", "Done", "Done", "Alert", "Announce"];
/// The most that an instance's clock is out, and a little.
const SKEW: Duration = Duration::from_millis(3100);
const UNREAD_FOR: Duration = Duration::from_secs(25);

pub fn files() -> Vec<(String, String)> {
    vec![
        event_file("Digest", "", &digest_rule("15s")),
        event_file(
            "Remind",
            "",
            &(rule("rule", "'email'") + "delay = '6s'\ncancel_key = 'data.key'"),
        ),
        event_file("Done", "cancels = ['data.key']", ""),
        event_file(
            "Alert",
            "",
            &(rule("rule", "'inbox'") + "escalate = { after = '25s', channels = ['email'] }"),
        ),
        event_file("Announce", "", &(rule("rule", "'inbox'") + "except = \"'m0'\"")),
    ]
}

pub fn audience(kind: &str) -> Option<Value> {
    match kind {
        "Announce" => Some(json!({"group": "all"})),
        _ => KINDS
            .contains(&kind)
            .then(|| json!({"id": "follower", "email": "flaky-follower@example.com"})),
    }
}

/// Now and then more than one page of them.
pub async fn make_groups(world: &World, dice: &mut fastrand::Rng) -> Vec<String> {
    let size = if dice.u32(..8) == 0 { 110 } else { 4 };
    let (client, members): (_, Vec<_>) =
        (world.client().await, (0..size).map(|n| format!("m{n}")).collect());
    for tenant in TENANTS {
        client
            .post(
                &format!("/imports/recipients?tenant={tenant}"),
                format!("id\n{}", members.join("\n")),
            )
            .await
            .expect(200);
        client
            .post(&format!("/groups/all/members?tenant={tenant}"), json!({"add": members}))
            .await
            .expect(200);
    }
    members
}

/// Reads an alert, if one is there. Returns its message, and a time by which it was known to be read.
pub async fn read_an_alert(world: &World) -> Option<(String, Time)> {
    let records = world.records();
    let is_unread = |message: &Message| message.inbox.is_some() && message.read_at().is_none();
    let mut record = records.into_iter().find(|record| {
        record.event.kind == "Alert" && record.message.as_ref().is_some_and(is_unread)
    })?;
    let id = record.message.as_ref()?.spec.id.to_string();
    world
        .invoke(async move |host| Messages::new(&host.resources).mark_read(&mut record).await)
        .await?
        .ok()?;
    Some((id, world.now()))
}

fn reason(message: &Message) -> Option<Reason> {
    message.why().map(|why| why.reason)
}

impl Checker<'_> {
    pub fn features_hold(&self) -> [Checked; 4] {
        [
            self.each_event_is_in_one_digest(),
            self.cancellations_are_heeded(),
            self.only_the_unread_escalates(),
            self.each_member_has_one_message(),
        ]
    }

    fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = (&Record, &Message)> {
        self.messages().filter(move |(record, _)| record.event.kind == kind)
    }

    fn each_event_is_in_one_digest(&self) -> Checked {
        let mut carried = Vec::new();
        for (record, carrier) in
            self.of_kind("Digest").filter(|(_, message)| reason(message) != Some(Reason::Digested))
        {
            let keys: Vec<_> = carrier
                .carried
                .iter()
                .flat_map(|carried| carried.events.clone())
                .chain([ledger_key(&record.event)])
                .collect();
            let events: Vec<_> = self
                .records
                .iter()
                .filter(|other| keys.contains(&record_key(other)))
                .map(|other| &other.event)
                .collect();
            ensure!(
                events.iter().all(|event| event.tenant == record.event.tenant),
                "digest: tenants are mixed"
            );
            let ids = sorted(events.iter().map(|event| event.id.as_str()).collect());
            for call in self.received.iter().filter(|call| call.message == carrier.spec.id) {
                ensure!(
                    sorted(call.body.split_whitespace().collect()) == ids,
                    "digest: {ids:?} went out as {}",
                    call.body
                );
            }
            carried.extend(keys);
        }
        for (record, _) in self.of_kind("Digest") {
            let count = carried.iter().filter(|key| **key == ledger_key(&record.event)).count();
            ensure!(count == 1, "digest: {} is in {count}", record.event.id);
        }
        Ok(())
    }

    /// An event's time rises with its id.
    fn cancellations_are_heeded(&self) -> Checked {
        for (record, message) in self.of_kind("Remind") {
            let (event, status) = (&record.event, message.status());
            let mut events = self.records.iter().map(|other| &other.event);
            let is_covered = events.any(|done| {
                done.kind == "Done" && done.tenant == event.tenant && done.id > event.id
            });
            let is_announced =
                message.steps().iter().any(|entry| matches!(entry.step, Step::TooLate(_)));
            ensure!(
                is_covered || !(is_announced || status == Status::Cancelled),
                "cancel: nothing cancelled {}",
                event.id
            );
            ensure!(
                !is_covered || status != Status::Sent || is_announced,
                "cancel: {} went out unannounced",
                event.id
            );
            let is_in_doubt = message.attempts().iter().any(|attempt| {
                attempt.result.is_some_and(|result| result.status == AttemptStatus::Unknown)
            });
            let says_so = message.why().is_some_and(|why| why.detail.contains("may have gone out"));
            ensure!(
                status != Status::Cancelled || says_so == is_in_doubt,
                "cancel: {} hides its doubt",
                event.id
            );
        }
        Ok(())
    }

    fn only_the_unread_escalates(&self) -> Checked {
        for (record, first) in
            self.of_kind("Alert").filter(|(_, message)| message.spec.channel == Channel::Inbox)
        {
            let follows = |(other, message): &(&Record, &Message)| {
                ledger_key(&other.event) == ledger_key(&record.event)
                    && message.spec.channel == Channel::Email
            };
            let (_, second) =
                self.of_kind("Alert").find(follows).ok_or("escalation: there is none")?;
            let due = first.attempts()[0].started + UNREAD_FOR;
            let was_read_in_time = self
                .played
                .read
                .iter()
                .any(|(id, at)| *id == first.spec.id.to_string() && *at + SKEW < due);
            let mut calls = self.received.iter().filter(|call| call.message == second.spec.id);
            match second.attempts().first() {
                Some(_) => ensure!(
                    !was_read_in_time && calls.all(|call| call.at + SKEW >= due),
                    "escalation: {} was early or needless",
                    record.event.id
                ),
                None => ensure!(
                    first.read_at().is_some(),
                    "escalation: {} is unread, and never escalated",
                    record.event.id
                ),
            }
        }
        Ok(())
    }

    fn each_member_has_one_message(&self) -> Checked {
        let announcements = self.records.iter().filter(|record| record.event.kind == "Announce");
        for key in announcements.map(|record| ledger_key(&record.event)).collect::<BTreeSet<_>>() {
            let ours = self.of_kind("Announce").filter(|(record, message)| {
                ledger_key(&record.event) == key && message.status() == Status::Sent
            });
            let reached = sorted(ours.map(|(_, message)| message.recipient()).collect());
            ensure!(
                reached == sorted(self.played.members[1..].to_vec()),
                "group: reached {reached:?}"
            );
        }
        Ok(())
    }
}
