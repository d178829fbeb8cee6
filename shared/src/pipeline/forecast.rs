//! Dry runs: what would come of a retry, a replay or a purge now. They ask what an attempt asks, and write
//! and send nothing.

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::{Examined, RESERVE, Shift, Verdict, clear::Stop, jobs::Subject};
use crate::{
    catalog::Content,
    dead_letter::{DeadLetter, Origin},
    event::{Event, Head, Record},
    id::DeadLetterId,
    job::Work,
    message::{Intent, Message, Status},
    recipient::Audience,
    route::Task,
    store::{Cursor, Page, Result},
};

/// One answer holds about this many forecasts, and this many for one event.
const MAX_FORECASTS: usize = 3000;
const MAX_OF_EVENT: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Prospect {
    Send,
    /// It would be sent later.
    Wait,
    Skip,
    Fail,
    /// It would stay a dead letter.
    Refuse,
    /// It would be closed, and make no message that can be shown here.
    Close,
    /// A purge would leave it. What it would delete has no forecast.
    Keep,
}

pub struct Forecast {
    pub prospect: Prospect,
    pub why: Option<String>,
    pub event: Option<Head>,
    pub letter: Option<DeadLetterId>,
    pub message: Option<Intent>,
    pub content: Option<Content>,
}

impl Forecast {
    fn bare(prospect: Prospect, why: impl ToString, event: Option<&Head>) -> Self {
        let (why, event) = (Some(why.to_string()), event.cloned());
        Forecast { prospect, why, event, letter: None, message: None, content: None }
    }
}

impl Shift<'_> {
    /// Goes through what `work` would, for half of this shift. Answers how many records that was,
    /// and their forecasts as `show` makes them.
    pub async fn rehearse<T>(
        &self,
        work: &Work,
        from: Option<Cursor>,
        show: impl Fn(Forecast) -> T,
    ) -> Result<(usize, Page<T>)> {
        let stop = self.now() + self.deadline.since(self.now()) / 2;
        let (mut matched, mut shown) = (0, Page { items: Vec::new(), next: from });
        loop {
            let page = self.pipeline.subjects(work, shown.next.as_ref(), 100).await?;
            matched += page.items.len();
            let each: Vec<_> = (page.items.into_iter())
                .map(|subject| Box::pin(self.forecasts(work, subject)))
                .collect();
            let forecasts = stream::iter(each).buffered(25).try_concat().await?;
            shown.items.extend(forecasts.into_iter().map(&show));
            shown.next = page.next;
            if shown.next.is_none() || self.now() >= stop || shown.items.len() >= MAX_FORECASTS {
                return Ok((matched, shown));
            }
        }
    }

    async fn forecasts(&self, work: &Work, subject: Subject) -> Result<Vec<Forecast>> {
        let letter = match (work, subject) {
            (Work::Purge { until, .. }, Subject::Record(ledger)) => {
                let goes =
                    self.pipeline.may_purge(&ledger, *until, self.deadline - RESERVE / 4).await?;
                let why =
                    "a message of it is unfinished, newer, in an inbox or in an unsent digest";
                return Ok(Vec::from_iter(
                    (!goes).then(|| Forecast::bare(Prospect::Keep, why, Some(&ledger.event))),
                ));
            }
            (Work::Purge { .. }, Subject::Letter(_)) => return Ok(Vec::new()),
            (_, Subject::Record(record)) => return Ok(vec![self.forecast(&record).await?]),
            (_, Subject::Letter(letter)) => letter,
        };
        let mut forecasts = match work {
            Work::Replay { force, .. } => self.forecast_replay(&letter, *force).await?,
            _ => vec![Forecast::bare(Prospect::Close, "discarded", letter.event.as_ref())],
        };
        forecasts.iter_mut().for_each(|forecast| forecast.letter = Some(letter.id));
        Ok(forecasts)
    }

    /// What would come of the message in `record` if it were due now.
    pub async fn forecast(&self, record: &Record) -> Result<Forecast> {
        self.forecast_with(record, &*self.pipeline.event_of(record).await?).await
    }

    async fn forecast_with(&self, record: &Record, event: &Event) -> Result<Forecast> {
        let mut content = None;
        let (prospect, why) = match self.foresee(record, event, &mut content).await {
            Ok(()) => (Prospect::Send, None),
            Err(Stop::Wait(why, _) | Stop::Hold(why, _)) => (Prospect::Wait, Some(why)),
            Err(Stop::End(Status::Failed, why)) => (Prospect::Fail, Some(why)),
            Err(Stop::End(_, why)) => (Prospect::Skip, Some(why)),
            Err(Stop::Broken(error)) => return Err(error),
            Err(Stop::Lost(_)) => unreachable!("nothing was written"),
        };
        let sensitive = self.pipeline.catalog.is_sensitive(&record.event);
        Ok(Forecast {
            prospect,
            why: why.map(|why| why.to_string()),
            event: Some(Head { sensitive, ..record.event.clone() }),
            letter: None,
            message: Some(record.message().intent.clone()),
            content,
        })
    }

    /// What ends a message comes first, and then what only puts it off.
    async fn foresee(
        &self,
        record: &Record,
        event: &Event,
        content: &mut Option<Content>,
    ) -> Result<(), Stop> {
        let message = record.message();
        self.stop_if_cancelled(record).await?;
        self.respect_timing(message, false).await?;
        let addressee = self.addressee(record, true).await?;
        let links = self.links(record, false).await?;
        *content = Some(self.render(record, event, &addressee, links.as_ref()).await?);
        self.lane_unless_superseded(record).await?;
        self.pass_throttle(message).await?;
        self.respect_timing(message, true).await?;
        self.respect_pauses(record).await?;
        self.respect_quiet_hours(message, &addressee)
    }

    async fn forecast_replay(&self, letter: &DeadLetter, force: bool) -> Result<Vec<Forecast>> {
        let Origin::Intake(arrival) = &letter.origin else {
            let why = "work on its stored record would carry on";
            return Ok(vec![Forecast::bare(Prospect::Close, why, letter.event.as_ref())]);
        };
        let body = self.pipeline.body_to_replay(letter).await?;
        let mut forecasts = Vec::new();
        for piece in self.pipeline.examine_again(letter, &body, arrival, force) {
            let bare = |prospect, why: &dyn ToString| {
                Forecast::bare(prospect, why.to_string(), piece.original.event.as_ref())
            };
            match piece.verdict {
                Verdict::Take(examined) => forecasts.extend(self.forecast_event(*examined).await?),
                Verdict::Refuse(refusal) => forecasts.push(bare(Prospect::Refuse, &refusal)),
                _ => forecasts.push(bare(Prospect::Close, &"it calls for no message")),
            }
        }
        Ok(forecasts)
    }

    async fn forecast_event(&self, mut examined: Examined) -> Result<Vec<Forecast>> {
        let head = examined.event.head.clone();
        let bare = |prospect, why: String| Forecast::bare(prospect, why, Some(&head));
        let tenant = self.pipeline.tenant(&head.tenant).await?;
        if let Err(refusal) = examined.fit_to(&tenant, self.pipeline) {
            return Ok(vec![bare(Prospect::Refuse, refusal.to_string())]);
        }
        if let Some(first) = self.table.get::<Record>(&head.key()).await? {
            return Ok(vec![match first.conflict_with(&examined.fingerprint()) {
                Some(conflict) => bare(Prospect::Refuse, conflict.to_string()),
                None => bare(Prospect::Close, "it repeats an event that was taken in".to_owned()),
            }]);
        }

        let (plan, mut forecasts) = (&examined.plan, Vec::new());
        for intent in plan.intents().take(MAX_OF_EVENT) {
            let to = self.as_remembered(&head.tenant, &intent.to, &plan.tasks).await?;
            let message = Some(Message::new(Intent { to, ..intent.clone() }, self.now()));
            let record = Record { event: head.clone(), ledger: None, message };
            forecasts.push(self.forecast_with(&record, &examined.current).await?);
        }
        let more = plan.intents().count() - forecasts.len();
        forecasts.extend((more > 0).then(|| bare(Prospect::Send, format!("{more} more messages"))));
        forecasts.extend(plan.tasks.iter().filter_map(|task| match task {
            Task::Group(name, _) => Some(bare(Prospect::Send, format!("to group `{name}`"))),
            _ => None,
        }));
        if forecasts.is_empty() {
            let notes = plan.notes.iter().map(|note| format!("; {note}")).collect::<String>();
            forecasts.push(bare(Prospect::Close, format!("it would reach nobody{notes}")));
        }
        Ok(forecasts)
    }

    /// `to`, as it will be once the event has created or updated them.
    async fn as_remembered(&self, tenant: &str, to: &Audience, tasks: &[Task]) -> Result<Audience> {
        let (Audience::Stored(id), Some(Task::Remember(news))) = (to, tasks.first()) else {
            return Ok(to.clone());
        };
        let known = self.table.recipient(tenant, id).await?.map(|it| it.into_value().recipient);
        Ok(match known.unwrap_or_default().patched(&news.as_patch()) {
            Ok(recipient) if news.id.as_ref() == Some(id) => Audience::Inline(Box::new(recipient)),
            _ => to.clone(),
        })
    }
}
