//! Dry runs: what would come of a retry, a replay or a purge now. They run the checks that an attempt
//! runs, and write and send nothing.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use indexmap::IndexMap;
use tocsin_catalog::{Catalog, routing::MAX_MESSAGES};
use tocsin_domain::{
    content::Content,
    dead_letter::{DeadLetter, Origin},
    event::{Event, EventMeta},
    id::DeadLetterId,
    job::Work,
    message::{Message, MessageSpec, Retry, Status},
    page::{Cursor, Page, PageRequest},
    plan::{Plan, Task},
    recipient::Audience,
    record::Record,
    text::count,
    time::{Clock, Time},
};
use tocsin_store::{AnyItem, GroupStore, RecipientStore, RecordStore, Result, Stored};

use super::{Replays, purge::Purger, selection::Selector};
use crate::{
    Resources,
    accept::{Age, Parser, PlannedEvent, Verdict},
    checks::{Blocked, Candidate, Mode},
    resources::{Payloads, Tenants},
    rosters::Rosters,
    send::{Dispatcher, RESERVE},
};

/// One answer holds about this many results, and this many for one event.
const MAX_RESULTS: usize = 3000;
const MAX_OF_EVENT: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DryRunOutcome {
    Send,
    /// It would be sent later.
    Wait,
    Skip,
    Fail,
    /// It would stay a dead letter.
    Refuse,
    /// It would be closed, and make no message that can be shown.
    Close,
    /// A purge would leave it. What it would delete has no result.
    Keep,
}

pub struct DryRunResult {
    pub outcome: DryRunOutcome,
    pub why: Option<String>,
    pub event: Option<EventMeta>,
    pub dead_letter: Option<DeadLetterId>,
    pub message: Option<MessageSpec>,
    pub content: Option<Content>,
    /// How many messages it stands for. Only the first of a large event are shown one by one.
    pub count: usize,
}

impl DryRunResult {
    fn without_message(
        outcome: DryRunOutcome,
        why: impl ToString,
        event: Option<&EventMeta>,
    ) -> Self {
        let why = Some(why.to_string());
        DryRunResult {
            outcome,
            why,
            event: event.cloned(),
            dead_letter: None,
            message: None,
            content: None,
            count: 1,
        }
    }
}

pub struct DryRuns {
    dispatcher: Arc<Dispatcher>,
    selector: Selector,
    purger: Purger,
    replays: Replays,
    parser: Parser,
    rosters: Rosters,
    groups: GroupStore,
    records: RecordStore,
    recipients: RecipientStore,
    payloads: Arc<Payloads>,
    tenants: Arc<Tenants>,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl DryRuns {
    pub fn new(resources: &Resources, dispatcher: Arc<Dispatcher>) -> Self {
        DryRuns {
            dispatcher,
            selector: Selector::new(resources),
            purger: Purger::new(resources),
            replays: Replays::new(resources),
            parser: Parser::new(resources),
            rosters: Rosters::new(resources),
            groups: resources.store.groups.clone(),
            records: resources.store.records.clone(),
            recipients: resources.store.recipients.clone(),
            payloads: resources.payloads.clone(),
            tenants: resources.tenants.clone(),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Goes through what `work` would, for half of the time to `deadline`. Answers how many records
    /// that was, and their results as `show` makes them.
    pub async fn of_work<T>(
        &self,
        work: &Work,
        from: Option<Cursor>,
        deadline: Time,
        show: impl Fn(DryRunResult) -> T,
    ) -> Result<(usize, Page<T>)> {
        let stop = self.clock.now() + deadline.since(self.clock.now()) / 2;
        let (mut matched, mut shown) = (0, Page { items: Vec::new(), next: from });
        loop {
            let page = self.selector.page(work, PageRequest::new(shown.next.as_ref(), 100)).await?;
            matched += page.items.len();
            let each: Vec<_> = page
                .items
                .into_iter()
                .map(|item| Box::pin(self.of_item(work, item, deadline)))
                .collect();
            let results = stream::iter(each).buffered(25).try_concat().await?;
            shown.items.extend(results.into_iter().map(&show));
            shown.next = page.next;
            if shown.next.is_none() || self.clock.now() >= stop || shown.items.len() >= MAX_RESULTS
            {
                return Ok((matched, shown));
            }
        }
    }

    /// What would come of an operator's attempt at the message in `record`.
    pub async fn of_message(&self, record: Stored<Record>) -> Result<DryRunResult> {
        let event = self.payloads.upcast(&record).await?;
        self.check(record, &event, Mode::Operator).await
    }

    async fn of_retry(&self, mut record: Stored<Record>) -> Result<DryRunResult> {
        let reopened = self.rosters.reopen(&mut record, "", Retry::Afresh).await?;
        let event = self.payloads.upcast(&record).await?;
        let result = self.check(record, &event, Mode::Usual).await?;
        Ok(match reopened {
            Ok(()) => result,
            Err(refused) => DryRunResult {
                outcome: DryRunOutcome::Skip,
                why: Some(refused.to_string()),
                ..result
            },
        })
    }

    async fn of_item(
        &self,
        work: &Work,
        item: AnyItem,
        deadline: Time,
    ) -> Result<Vec<DryRunResult>> {
        let (letter, mut results) = match (work, item) {
            (Work::Purge { until, .. }, AnyItem::Record(ledger)) => {
                let goes = self.purger.may_purge(&ledger, *until, deadline - RESERVE / 4).await?;
                let why =
                    "a message of it is unfinished, newer, in an inbox or in an unsent digest";
                let kept =
                    || DryRunResult::without_message(DryRunOutcome::Keep, why, Some(&ledger.event));
                return Ok(Vec::from_iter((!goes).then(kept)));
            }
            (_, AnyItem::Record(record)) => return Ok(vec![self.of_retry(*record).await?]),
            (Work::Replay { force, .. }, AnyItem::DeadLetter(letter)) => (
                letter.id,
                self.of_replay(&letter, Age::any_if(*force), deadline - RESERVE / 2).await?,
            ),
            (Work::Discard(_), AnyItem::DeadLetter(letter)) => {
                let event = letter.event.as_ref();
                (
                    letter.id,
                    vec![DryRunResult::without_message(DryRunOutcome::Close, "discarded", event)],
                )
            }
            _ => return Ok(Vec::new()),
        };
        results.iter_mut().for_each(|result| result.dead_letter = Some(letter));
        Ok(results)
    }

    async fn check(
        &self,
        mut record: Stored<Record>,
        event: &Event,
        mode: Mode,
    ) -> Result<DryRunResult> {
        let mut candidate = Candidate::new(&mut record, event, mode, &*self.clock).for_dry_run();
        let (outcome, why) = match self.dispatcher.checks.run(&mut candidate).await {
            Ok(()) => (DryRunOutcome::Send, None),
            Err(Blocked::Wait(why, _) | Blocked::Hold(why, _)) => (DryRunOutcome::Wait, Some(why)),
            Err(Blocked::End(Status::Failed, why)) => (DryRunOutcome::Fail, Some(why)),
            Err(Blocked::End(_, why)) => (DryRunOutcome::Skip, Some(why)),
            Err(Blocked::Broken(error)) => return Err(error),
            Err(Blocked::Lost(_)) => unreachable!("nothing was written"),
        };
        let content = candidate.content;
        let Record { event, message, .. } = record.into_value();
        Ok(DryRunResult {
            outcome,
            why: why.map(|why| why.to_string()),
            event: Some(EventMeta { sensitive: self.catalog.is_sensitive(&event), ..event }),
            dead_letter: None,
            message: message.map(|message| message.spec),
            content,
            count: 1,
        })
    }

    async fn of_replay(
        &self,
        letter: &DeadLetter,
        age: Age,
        stop: Time,
    ) -> Result<Vec<DryRunResult>> {
        let Origin::Intake(arrival) = &letter.origin else {
            let why = "work on its stored record would carry on";
            return Ok(vec![DryRunResult::without_message(
                DryRunOutcome::Close,
                why,
                letter.event.as_ref(),
            )]);
        };
        let body = self.replays.body_to_replay(letter).await?;
        let mut results = Vec::new();
        for input in self.replays.parse_again(letter, &body, arrival, age) {
            let bare = |outcome, why: &dyn ToString| {
                DryRunResult::without_message(
                    outcome,
                    why.to_string(),
                    input.original.event.as_ref(),
                )
            };
            match input.verdict {
                Verdict::Accept(planned) => results.extend(self.of_event(*planned, stop).await?),
                Verdict::Refuse(refusal) => results.push(bare(DryRunOutcome::Refuse, &refusal)),
                _ => results.push(bare(DryRunOutcome::Close, &"it calls for no message")),
            }
        }
        Ok(results)
    }

    async fn of_event(&self, mut planned: PlannedEvent, stop: Time) -> Result<Vec<DryRunResult>> {
        let meta = planned.meta().clone();
        let bare = |outcome, why: String| DryRunResult::without_message(outcome, why, Some(&meta));
        let tenant = self.tenants.recent(&meta.tenant).await?;
        if let Err(refusal) = self.parser.fit_to_tenant(&mut planned, &tenant) {
            return Ok(vec![bare(DryRunOutcome::Refuse, refusal.to_string())]);
        }
        if let Some(first) = self.records.ledger_of(&meta).await? {
            return Ok(vec![match first.conflict_with(&planned.fingerprint()) {
                Some(conflict) => bare(DryRunOutcome::Refuse, conflict.to_string()),
                None => {
                    bare(DryRunOutcome::Close, "it repeats an event that was taken in".to_owned())
                }
            }]);
        }

        let plan = &planned.plan;
        let (specs, is_all) = self.specs_of(&meta, plan, stop).await?;
        let mut results = Vec::<DryRunResult>::new();
        let mut checked = 0;
        for specs in specs.chunks(25).take_while(|_| self.clock.now() < stop) {
            checked += specs.len();
            for result in
                try_join_all(specs.iter().map(|spec| self.of_spec(spec, &planned))).await?
            {
                let has_room = results.len() < MAX_OF_EVENT;
                let mut summaries = results.iter_mut().skip(MAX_OF_EVENT);
                match summaries.find(|summary| summary.outcome == result.outcome) {
                    Some(summary) => summary.count += 1,
                    None if has_room => results.push(result),
                    None => results.push(bare(result.outcome, String::new())),
                }
            }
        }
        for summary in results.iter_mut().skip(MAX_OF_EVENT) {
            summary.why = Some(count(summary.count, "more message"));
        }
        if checked < specs.len() || !is_all {
            let left = specs.len() - checked;
            let why =
                format!("there was no time to check the rest: at least {}", count(left, "message"));
            results.push(DryRunResult { count: left, ..bare(DryRunOutcome::Send, why) });
        }
        if results.is_empty() {
            let notes = plan.notes.iter().map(|note| format!("; {note}")).collect::<String>();
            results.push(bare(DryRunOutcome::Close, format!("it would reach nobody{notes}")));
        }
        Ok(results)
    }

    /// The messages that a plan would make, with those for groups. False if that is not all of them.
    async fn specs_of(
        &self,
        meta: &EventMeta,
        plan: &Plan,
        stop: Time,
    ) -> Result<(Vec<MessageSpec>, bool)> {
        let mut specs: IndexMap<_, _> = plan.specs().map(|spec| (spec.id, spec.clone())).collect();
        for task in &plan.tasks {
            let Task::Group(group, rule_plan) = task else { continue };
            let mut from = None;
            loop {
                if self.clock.now() >= stop || specs.len() > MAX_MESSAGES {
                    return Ok((specs.into_values().collect(), false));
                }
                let page = self
                    .groups
                    .members(&meta.tenant, group, PageRequest::new(from.as_ref(), 500))
                    .await?;
                for spec in rule_plan.specs_for_members(&meta.identity(), group, page.items) {
                    specs.entry(spec.id).or_insert(spec);
                }
                from = page.next;
                if from.is_none() {
                    break;
                }
            }
        }
        Ok((specs.into_values().collect(), true))
    }

    async fn of_spec(&self, spec: &MessageSpec, planned: &PlannedEvent) -> Result<DryRunResult> {
        let event = planned.meta().clone();
        let to = self.as_remembered(&event.tenant, &spec.to, &planned.plan.tasks).await?;
        let message = Some(Message::new(MessageSpec { to, ..spec.clone() }, self.clock.now()));
        self.check(
            Stored::new(Record { event, ledger: None, message }),
            &planned.current,
            Mode::Usual,
        )
        .await
    }

    /// `to`, as it will be once the event has created or updated them.
    async fn as_remembered(&self, tenant: &str, to: &Audience, tasks: &[Task]) -> Result<Audience> {
        let (Audience::Stored(id), Some(Task::Remember(news))) = (to, tasks.first()) else {
            return Ok(to.clone());
        };
        let known = self.recipients.get(tenant, id).await?.map(|it| it.recipient);
        Ok(match known.unwrap_or_default().patched(&news.as_patch()) {
            Ok(recipient) if news.id.as_ref() == Some(id) => Audience::Inline(Box::new(recipient)),
            _ => to.clone(),
        })
    }
}
