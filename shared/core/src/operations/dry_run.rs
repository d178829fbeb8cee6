//! Dry runs: what would come of a retry, a replay or a purge now. They run the checks that an attempt
//! runs, and write and send nothing.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tocsin_catalog::Catalog;
use tocsin_domain::{
    content::Content,
    dead_letter::{DeadLetter, Origin},
    event::{Event, EventMeta},
    id::DeadLetterId,
    job::Work,
    message::{Message, MessageSpec, Status},
    page::{Cursor, Page, PageRequest},
    plan::Task,
    recipient::Audience,
    record::Record,
    time::{Clock, Time},
};
use tocsin_store::{AnyItem, RecipientStore, RecordStore, Result, Stored};

use super::{Replays, purge::Purger, selection::Selector};
use crate::{
    Resources,
    accept::{Age, Parser, PlannedEvent, Verdict},
    checks::{Blocked, Candidate, Mode},
    resources::{Payloads, Tenants},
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
        }
    }
}

pub struct DryRuns {
    dispatcher: Arc<Dispatcher>,
    selector: Selector,
    purger: Purger,
    replays: Replays,
    parser: Parser,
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

    /// What would come of the message in `record` if it were due now.
    pub async fn of_message(&self, record: Stored<Record>) -> Result<DryRunResult> {
        let event = self.payloads.upcast(&record).await?;
        self.check(record, &event).await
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
            (_, AnyItem::Record(record)) => return Ok(vec![self.of_message(*record).await?]),
            (Work::Replay { force, .. }, AnyItem::DeadLetter(letter)) => {
                (letter.id, self.of_replay(&letter, Age::any_if(*force)).await?)
            }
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

    async fn check(&self, mut record: Stored<Record>, event: &Event) -> Result<DryRunResult> {
        let mut candidate = Candidate::new(&mut record, event, Mode::DryRun, &*self.clock);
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
        })
    }

    async fn of_replay(&self, letter: &DeadLetter, age: Age) -> Result<Vec<DryRunResult>> {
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
                Verdict::Accept(planned) => results.extend(self.of_event(*planned).await?),
                Verdict::Refuse(refusal) => results.push(bare(DryRunOutcome::Refuse, &refusal)),
                _ => results.push(bare(DryRunOutcome::Close, &"it calls for no message")),
            }
        }
        Ok(results)
    }

    async fn of_event(&self, mut planned: PlannedEvent) -> Result<Vec<DryRunResult>> {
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

        let (plan, mut results) = (&planned.plan, Vec::new());
        for spec in plan.specs().take(MAX_OF_EVENT) {
            let to = self.as_remembered(&meta.tenant, &spec.to, &plan.tasks).await?;
            let message = Some(Message::new(MessageSpec { to, ..spec.clone() }, self.clock.now()));
            let record = Record { event: meta.clone(), ledger: None, message };
            results.push(self.check(Stored::new(record), &planned.current).await?);
        }
        let more = plan.specs().count() - results.len();
        results
            .extend((more > 0).then(|| bare(DryRunOutcome::Send, format!("{more} more messages"))));
        results.extend(plan.tasks.iter().filter_map(|task| match task {
            Task::Group(name, _) => Some(bare(DryRunOutcome::Send, format!("to group `{name}`"))),
            _ => None,
        }));
        if results.is_empty() {
            let notes = plan.notes.iter().map(|note| format!("; {note}")).collect::<String>();
            results.push(bare(DryRunOutcome::Close, format!("it would reach nobody{notes}")));
        }
        Ok(results)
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
