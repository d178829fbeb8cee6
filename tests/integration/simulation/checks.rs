//! The guarantees, as checks on a finished run. Each violation begins with its guarantee's number.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tocsin_catalog::{intake, intake::Reading, routing};
use tocsin_core::{dead_letters::DeadLetters, operations::Statistics};
use tocsin_domain::{
    arrival::Arrival,
    channel::Channel,
    counts::Counter,
    dead_letter::DeadLetter,
    message::{AttemptStatus, Message, Reason, Status, Step},
    record::Record,
    scope::TenantScope,
    time::SECOND,
};
use tocsin_store::{Stored, ledger_key, record_key};

use super::workload::{CATALOGS, Played, TENANTS, WAITS};
use crate::world::Received;

pub struct Checker<'a> {
    pub played: &'a Played,
    pub records: Vec<Stored<Record>>,
    letters: Vec<Stored<DeadLetter>>,
    pub received: Vec<Received>,
}

macro_rules! ensure {
    ($holds:expr, $($problem:tt)*) => {
        if !$holds {
            return Err(format!($($problem)*));
        }
    };
}

pub(super) use ensure;

pub type Checked = Result<(), String>;

pub async fn violations(played: &Played) -> Vec<String> {
    let world = &played.world;
    if !played.settled {
        return vec!["1: some work never ended".to_owned()];
    }
    let received = world.state().received.clone();
    let checker =
        Checker { played, records: world.records(), letters: world.dead_letters(), received };
    let mut results =
        vec![checker.every_call_has_a_message(), checker.order_holds(), checker.outcomes_match()];
    results.push(checker.pause_holds());
    results.extend(checker.features_hold());
    for body in &played.accepted {
        results.push(checker.is_accounted_for(body).await);
    }
    results.extend(
        checker.messages().map(|(record, message)| checker.sends_are_recorded(record, message)),
    );
    for tenant in TENANTS.map(Some).into_iter().chain([None]) {
        results.push(checker.counters_are_exact(tenant).await);
    }
    results.into_iter().filter_map(Result::err).collect()
}

impl Checker<'_> {
    pub fn messages(&self) -> impl Iterator<Item = (&Record, &Message)> {
        self.records.iter().filter_map(|record| Some((&**record, record.message.as_ref()?)))
    }

    async fn is_accounted_for(&self, body: &str) -> Checked {
        let event = match intake::read(body, &Arrival::default(), &CATALOGS[0]).remove(0).reading {
            Reading::Event(input) => Some(input.event),
            _ => None,
        };
        let recorded = event.as_ref().and_then(|event| {
            let record =
                self.records.iter().find(|record| record_key(record) == ledger_key(&event.meta))?;
            Some((
                event,
                record.ledger.as_ref().filter(|l| l.fingerprint == event.fingerprint(false))?,
            ))
        });
        let Some((event, ledger)) = recorded else {
            let dead_letters = DeadLetters::new(&self.played.world.host().resources);
            for letter in &self.letters {
                if dead_letters.body(letter).await.unwrap() == body {
                    return Ok(());
                }
            }
            return Err(format!("1: neither recorded nor a dead letter: {:.120}", body));
        };

        let ours = self
            .messages()
            .filter(|(record, _)| ledger_key(&record.event) == ledger_key(&event.meta));
        let made: BTreeSet<_> = ours.map(|(_, message)| message.spec.id).collect();
        let is_one_plan = CATALOGS.iter().any(|catalog| {
            let event_type = catalog.event_type(&event.meta.source, &event.meta.kind).unwrap();
            made == routing::plan(event_type, event, Default::default())
                .unwrap()
                .specs()
                .map(|i| i.id)
                .collect()
        });
        let id = &event.meta.id;
        ensure!(
            (is_one_plan || event.meta.kind == "Announce")
                && made.len() == ledger.messages + ledger.group_messages,
            "2: {id} has not one set of messages"
        );

        let text = event.data.get("text").unwrap().as_text().unwrap();
        for call in self.received.iter().filter(|call| made.contains(&call.message)) {
            let said =
                serde_json::from_str::<Value>(&call.body).map(|json| json["data"]["text"].clone());
            let is_intact =
                said.is_ok_and(|said| said == text) || call.body.trim_start_matches("new ") == text;
            ensure!(
                is_intact || event.meta.kind == "Digest",
                "6: {id} went out as {:.80}",
                call.body
            );
            ensure!(call.tenant == event.meta.tenant, "7: {id} went out for {}", call.tenant);
        }
        Ok(())
    }

    fn every_call_has_a_message(&self) -> Checked {
        let known: BTreeSet<_> = self.messages().map(|(_, message)| message.spec.id).collect();
        let stray = self.received.iter().find(|call| !known.contains(&call.message));
        ensure!(stray.is_none(), "3: sent with no record: {stray:?}");
        Ok(())
    }

    fn sends_are_recorded(&self, record: &Record, message: &Message) -> Checked {
        let (id, status) = (message.spec.id, message.status());
        let results: Vec<_> =
            message.attempts().iter().filter_map(|attempt| attempt.result).collect();
        let count = |status| results.iter().filter(|result| result.status == status).count();
        let (sent, unknown) = (count(AttemptStatus::Sent), count(AttemptStatus::Unknown));
        let calls = self.received.iter().filter(|call| call.message == id);
        let (calls, accepted) = (calls.clone().count(), calls.filter(|call| call.accepted).count());

        ensure!(message.ended_at().is_some(), "1: {id} is still {status:?}");
        ensure!(results.len() == message.attempts().len(), "1: {id} has an attempt with no result");
        ensure!(status == Status::Sent || message.why().is_some(), "1: {id} ended with no reason");
        let reason = message.why().map(|why| why.reason);
        let is_expected = matches!(
            reason,
            None | Some(
                Reason::Rejected
                    | Reason::RetriesExhausted
                    | Reason::UnknownResult
                    | Reason::Superseded
            )
        );
        let is_intended = matches!(
            (record.event.kind.as_str(), reason),
            ("Digest", Some(Reason::Digested))
                | ("Remind", Some(Reason::Cancelled))
                | ("Alert", Some(Reason::NotNeeded))
        );
        ensure!(
            is_expected || is_intended,
            "1: {id} of {} was lost to {reason:?}",
            record.event.kind
        );
        ensure!(sent == usize::from(status == Status::Sent), "3: {id} has {sent} sent attempts");
        ensure!(
            results.iter().filter(|r| !r.free).count() <= WAITS + 1,
            "4: {id} overran its schedule"
        );
        if message.spec.channel != Channel::Inbox {
            ensure!(
                calls <= results.len(),
                "3: {id} had {calls} calls and {} attempts",
                results.len()
            );
            ensure!(accepted >= sent, "1: {id} is recorded as sent, and was not");
            ensure!(
                accepted <= sent + unknown,
                "3: {id} went out {accepted} times, {unknown} in doubt"
            );
            ensure!(accepted <= 1 || !message.spec.at_most_once, "3: {id} went out twice");
        }
        Ok(())
    }

    /// A request that the network delivers minutes late is beyond anyone's control.
    fn order_holds(&self) -> Checked {
        let orders: BTreeMap<_, _> =
            self.messages().map(|(_, m)| (m.spec.id, &m.spec.order)).collect();
        let mut latest = BTreeMap::new();
        for call in self.received.iter().filter(|call| call.accepted && !call.late) {
            if let Some(Some(order)) = orders.get(&call.message) {
                let before = latest.insert(&order.lane, &order.sequence);
                ensure!(
                    before <= Some(&order.sequence),
                    "order: {} came after a later one",
                    call.message
                );
            }
        }
        Ok(())
    }

    /// An instance may take five seconds to notice, and then be slow to make its call.
    fn pause_holds(&self) -> Checked {
        let Some(paused) = &self.played.paused else { return Ok(()) };
        let quiet = paused.start + SECOND * 20..paused.end;
        let call = self.received.iter().find(|call| !call.late && quiet.contains(&call.at));
        ensure!(call.is_none(), "pause: {call:?} was sent during {paused:?}");
        Ok(())
    }

    fn outcomes_match(&self) -> Checked {
        let mut published = BTreeMap::new();
        for outcome in &self.played.world.state().outcomes {
            let first = published.entry(outcome.id.clone()).or_insert_with(|| outcome.body.clone());
            ensure!(*first == outcome.body, "5: outcome {} has two bodies", outcome.id);
        }
        let about = |body: &String| {
            let outcome: Value = serde_json::from_str(body).unwrap();
            format!(
                "{} {}",
                outcome["type"].as_str().unwrap(),
                outcome["subject"].as_str().unwrap()
            )
        };
        let mut actual: Vec<_> = published.values().map(about).collect();
        let mut expected: Vec<_> =
            self.letters.iter().map(|l| format!("tocsin.dead_lettered {}", l.id)).collect();
        for (_, message) in self.messages() {
            expected.extend(message.steps().iter().filter_map(|entry| match entry.step {
                Step::End(status, _) => {
                    Some(format!("tocsin.message.{} {}", status, message.spec.id))
                }
                Step::Read => Some(format!("tocsin.message.read {}", message.spec.id)),
                Step::TooLate(_) => {
                    Some(format!("tocsin.message.cancel_too_late {}", message.spec.id))
                }
                _ => None,
            }));
        }
        actual.sort();
        expected.sort();
        let odd =
            expected.iter().chain(&actual).find(|o| actual.contains(o) != expected.contains(o));
        ensure!(
            actual == expected,
            "5: {} outcomes for {} endings; {odd:?}",
            actual.len(),
            expected.len()
        );
        Ok(())
    }

    async fn counters_are_exact(&self, tenant: Option<&str>) -> Checked {
        let scope = tenant.map_or(TenantScope::All, TenantScope::one);
        let counts =
            Statistics::new(&self.played.world.host().resources).totals(&scope).await.unwrap();
        let records =
            self.records.iter().filter(|r| tenant.is_none_or(|tenant| r.event.tenant == tenant));
        let messages = || records.clone().filter_map(|record| record.message.as_ref());
        let with_status = |status| messages().filter(|message| message.status() == status).count();
        for (counter, truth) in [
            (Counter::Events, records.clone().filter(|record| record.ledger.is_some()).count()),
            (Counter::Messages, messages().count()),
            (Counter::Attempts, messages().map(|message| message.attempts().len()).sum()),
            (Counter::Sent, with_status(Status::Sent)),
            (Counter::Failed, with_status(Status::Failed)),
            (Counter::Skipped, with_status(Status::Skipped)),
        ] {
            let counted = counts.get(counter);
            ensure!(
                counted == truth as i64,
                "counters: {counter:?} of {tenant:?} is {counted}, not {truth}"
            );
        }
        Ok(())
    }
}
