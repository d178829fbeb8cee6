//! Makes, finds, replays and discards dead letters.

use super::{Admission, Original, Piece, Pipeline};
use crate::{
    clock::Time,
    dead_letter::{DeadLetter, Handled, Origin, PREVIEW, Reason, Refusal, Status},
    event::{HOPS, Head, Phase, Record},
    id::DeadLetterId,
    intake::Arrival,
    message,
    outcome::MAX_HOPS,
    store::{Chunks, Cursor, Key, List, Page, Result, StoreError, Stored, Walk},
    text::{name_of, shorten},
};

#[derive(Clone, Default)]
pub struct LetterFilter {
    pub tenant: Option<String>,
    pub reason: Option<Reason>,
    pub kind: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// The order in which to replay them.
    pub oldest_first: bool,
}

impl LetterFilter {
    pub fn matches(&self, letter: &DeadLetter) -> bool {
        let kind = letter.event.as_ref().map(|event| &event.kind);
        letter.status() == Status::Open
            && self.tenant.as_deref().is_none_or(|tenant| letter.tenant() == Some(tenant))
            && self.reason.is_none_or(|reason| letter.current_refusal().reason == reason)
            && self.kind.as_ref().is_none_or(|wanted| kind == Some(wanted))
            && self.since.is_none_or(|since| since <= letter.at)
            && self.until.is_none_or(|until| letter.at <= until)
    }
}

impl Pipeline {
    pub(super) async fn bury(&self, original: &Original<'_>, refusal: Refusal) -> Result<()> {
        let origin = Origin::Intake(original.arrival.clone().into_owned());
        self.keep(&original.delivery, &original.body, original.event.clone(), origin, refusal).await
    }

    /// Makes sure that an attempt which was relying on a queue message is found without it.
    pub(super) async fn watch(&self, event: &Head) -> Result<()> {
        match self.table.row(&event.key()).await?.map(|row| row.decode()) {
            Some(Ok(record)) => self.table.watch_if_unchanged(&record).await,
            _ => Ok(()),
        }
    }

    /// Stops calling workers to a record that is due, and leaves a dead letter to say so.
    pub(super) async fn set_aside(&self, key: &Key, refusal: Refusal) -> Result<()> {
        let Some(row) = self.table.row(key).await?.filter(|row| row.is_due(self.now())) else {
            return Ok(());
        };
        let event = row.decode::<Record>().ok().map(|record| record.into_value().event);
        // Named for the record's last write, so that several hints make one letter.
        self.bury_record(key, &row.token, event, refusal).await?;
        self.table.set_aside_if_unchanged(&row).await
    }

    pub(super) async fn bury_record(
        &self,
        key: &Key,
        delivery: &str,
        event: Option<Head>,
        refusal: Refusal,
    ) -> Result<()> {
        let body = serde_json::to_string(key).expect("plain data");
        self.keep(delivery, &body, event, Origin::Record, refusal).await
    }

    async fn keep(
        &self,
        delivery: &str,
        body: &str,
        event: Option<Head>,
        origin: Origin,
        refusal: Refusal,
    ) -> Result<()> {
        let id = DeadLetterId::new(event.as_ref().map(|event| event.id.as_str()), delivery, body);
        let reason = name_of(refusal.reason);
        let mut chunks = Chunks::new(id.key());
        let mut letter = Stored::new(DeadLetter {
            id,
            at: self.now(),
            refusal,
            // An outcome that came back unreadable has lost its hop count.
            announce: match &event {
                Some(event) => event.hops.unwrap_or(0) <= MAX_HOPS,
                None => !body.contains(HOPS),
            },
            event,
            origin,
            body: chunks.add(serde_json::to_string(body).expect("a string")),
            preview: shorten(body, PREVIEW),
            history: Vec::new(),
            review: None,
        });
        self.table.put_chunks(chunks).await?;
        if self.table.save(&mut letter).await?.won() {
            tracing::warn!(dead_letter = %id, reason, "dead letter");
        }
        Ok(())
    }

    /// The open ones.
    pub async fn dead_letters(
        &self,
        filter: &LetterFilter,
        from: Option<&Cursor>,
        take: usize,
    ) -> Result<Page<Stored<DeadLetter>>> {
        let feed = List::DeadLetters.feed(filter.tenant.as_deref());
        let walk = Walk::forwards([feed]).between(filter.since, filter.until);
        let walk = Walk { backwards: !filter.oldest_first, ..walk };
        let matching = |_: &_, row: &crate::store::Row| {
            Ok(Some(row.decode::<DeadLetter>()?).filter(|letter| filter.matches(letter)))
        };
        self.table.page(walk, from, take, matching).await
    }

    pub async fn body_of(&self, letter: &DeadLetter) -> Result<String> {
        self.table.blob(&letter.id.key(), &letter.body, |json| serde_json::from_str(json)).await
    }

    /// Puts a dead letter through again. Harmless to repeat: its event is then a repeat.
    pub async fn replay(
        &self,
        letter: &mut Stored<DeadLetter>,
        by: &str,
        allow_old: bool,
    ) -> Result<()> {
        let body = self.body_of(letter).await?;
        let refusal = match &letter.origin {
            Origin::Intake(arrival) => self.admit_again(&body, arrival, allow_old).await?,
            Origin::Record => self.restore(&body).await?,
        };
        self.close(letter, by, refusal.map_or(Handled::Replayed, Handled::RefusedAgain)).await
    }

    pub async fn discard(&self, letter: &mut Stored<DeadLetter>, by: &str) -> Result<()> {
        if let Origin::Record = letter.origin
            && letter.refusal.reason == Reason::Exhausted
            && let Ok(Some(mut record)) = self.record_named(&self.body_of(letter).await?).await?
        {
            self.table.update(&mut record, |record| self.give_up(record, by)).await?;
        }
        self.close(letter, by, Handled::Discarded).await
    }

    async fn admit_again(
        &self,
        body: &str,
        arrival: &Arrival,
        allow_old: bool,
    ) -> Result<Option<Refusal>> {
        let pieces = self.examine(body, arrival, allow_old);
        let is_whole = pieces.len() == 1;
        for Piece { verdict, original } in pieces {
            match self.take(verdict, &original, None).await? {
                Admission::Repeat(receipt) => self.watch(&receipt.event).await?,
                Admission::Refused(refusal) if is_whole => return Ok(Some(refusal)),
                Admission::Refused(refusal) => self.bury(&original, refusal).await?,
                Admission::New(_) | Admission::Ignored => {}
            }
        }
        Ok(None)
    }

    /// Writes a record anew, which puts it back in its lists and in front of the relay.
    async fn restore(&self, body: &str) -> Result<Option<Refusal>> {
        let mut record = match self.record_named(body).await? {
            Ok(Some(record)) => record,
            Ok(None) => return Ok(None),
            Err(error) => return Ok(Some(Reason::Unreadable.because(error.to_string()))),
        };
        if let Some(Phase::FanningOut(fan_out)) = record.ledger.as_mut().map(|l| &mut l.phase) {
            fan_out.stalls = 0;
        }
        record.report_afresh();
        // Writing over a live attempt would take it from its owner.
        let is_leased = record.message.as_ref().is_some_and(|message| {
            message.status() == message::Status::Sending && !message.is_due(self.now())
        });
        if is_leased || !self.table.save(&mut record).await?.won() {
            return Err(StoreError::Busy("restore a record"));
        }
        Ok(None)
    }

    /// The outer error is the table's; the inner one says the record cannot be decoded.
    async fn record_named(&self, body: &str) -> Result<Result<Option<Stored<Record>>>> {
        let Ok(key) = serde_json::from_str::<Key>(body) else { return Ok(Ok(None)) };
        Ok(self.table.row(&key).await?.map(|row| row.decode()).transpose())
    }

    /// Ends whatever in `record` was set aside.
    fn give_up(&self, record: &mut Record, by: &str) -> bool {
        let (now, retention) = (self.now(), self.catalog.settings.retention());
        if let Some(message) = record.message.as_mut().filter(|message| message.is_due(now)) {
            if message.status() == message::Status::Sending {
                message.abandon(now, self.catalog.settings.schedule(), 0.0);
            }
            if message.ended_at().is_none() {
                let why = message::Reason::Discarded.because(format!("by key {by}"));
                message.end(now, message::Status::Cancelled, why);
            }
            return true;
        }
        let fanning_out =
            record.ledger.as_mut().filter(|l| matches!(l.phase, Phase::FanningOut(_)));
        fanning_out.map(|ledger| ledger.phase = Phase::Review(now + retention)).is_some()
    }

    async fn close(
        &self,
        letter: &mut Stored<DeadLetter>,
        by: &str,
        result: Handled,
    ) -> Result<()> {
        let record = |letter: &mut DeadLetter| letter.record(self.now(), by, result.clone());
        self.table.update(letter, record).await
    }
}
