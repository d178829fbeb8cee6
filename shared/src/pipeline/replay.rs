//! What an operator can do with a dead letter: correct it, replay it or discard it.

use super::{Admission, Piece, Pipeline, Verdict};
use crate::{
    dead_letter::{Correction, DeadLetter, Handled, Origin, Reason, Refusal},
    event::{Blob, Phase, Record},
    intake::Arrival,
    key::ApiKey,
    message,
    store::{Chunks, Item, Key, Result, StoreError, Stored},
};

impl Pipeline {
    /// Sets what a replay takes in place of the original, which stays. The inner error says why not.
    pub async fn correct(
        &self,
        letter: &mut Stored<DeadLetter>,
        body: &str,
        by: &ApiKey,
    ) -> Result<Result<(), String>> {
        let Origin::Intake(arrival) = &letter.origin else {
            return Ok(Err("it stands for a stored record, and has no text to correct".to_owned()));
        };
        // The letter's tenant can read the correction, unless it is only the default for want of one.
        let owner = letter.tenant().filter(|_| letter.refusal.reason != Reason::NoTenant);
        let confined_to = by.tenant.as_deref().or(owner).map(str::to_owned);
        let pieces = self.examine(body, arrival, true);
        if let Some(problem) = strays(&pieces, confined_to.as_deref()) {
            return Ok(Err(problem));
        }
        let mut events = pieces.iter().filter_map(|piece| piece.original.event.as_ref());
        let sensitive = events.any(|event| self.catalog.is_sensitive(event));

        let mut chunks = Chunks::new(letter.key());
        let body = chunks.add_text(body);
        let mut is_corrected = false;
        self.table.put_chunks(chunks).await?;
        let correct = |letter: &mut DeadLetter| {
            is_corrected = letter.record(self.now(), &by.id, Handled::Corrected);
            if is_corrected {
                letter.correction = Some(Correction {
                    body: body.clone(),
                    confined_to: confined_to.clone(),
                    sensitive,
                });
            }
            is_corrected
        };
        self.table.update(letter, correct).await?;
        let kept: Vec<Blob> = letter.blobs().cloned().collect();
        self.table.delete_chunks(&letter.key(), &kept).await?;
        Ok(is_corrected
            .then_some(())
            .ok_or("it is closed, or has been corrected too often".to_owned()))
    }

    pub(super) async fn body_to_replay(&self, letter: &DeadLetter) -> Result<String> {
        self.text_of(letter, letter.correction.as_ref().map_or(&letter.body, |it| &it.body)).await
    }

    /// A correction is checked again, since the catalog decides how a tenant is read.
    pub(super) fn examine_again<'a>(
        &self,
        letter: &DeadLetter,
        body: &'a str,
        arrival: &'a Arrival,
        allow_old: bool,
    ) -> Vec<Piece<'a>> {
        let mut pieces = self.examine(body, arrival, allow_old);
        let tenant = letter.correction.as_ref().and_then(|it| it.confined_to.as_deref());
        if let Some(problem) = strays(&pieces, tenant) {
            pieces.truncate(1);
            pieces[0].verdict = Verdict::Refuse(Reason::NoTenant.because(problem));
        }
        pieces
    }

    /// Puts a dead letter through again. Harmless to repeat: its event is then a repeat.
    pub async fn replay(
        &self,
        letter: &mut Stored<DeadLetter>,
        by: &str,
        allow_old: bool,
    ) -> Result<()> {
        let body = self.body_to_replay(letter).await?;
        let refusal = match &letter.origin {
            Origin::Intake(arrival) => {
                self.admit_again(self.examine_again(letter, &body, arrival, allow_old)).await?
            }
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

    async fn admit_again(&self, pieces: Vec<Piece<'_>>) -> Result<Option<Refusal>> {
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

/// Says so if a correction reaches outside `tenant`. Feedback from SES could, as it suppresses.
fn strays(pieces: &[Piece], tenant: Option<&str>) -> Option<String> {
    let tenant = tenant?;
    let strays = |piece: &Piece| match &piece.original.event {
        Some(event) => event.tenant != tenant,
        None => pieces.len() > 1 || !matches!(piece.verdict, Verdict::Refuse(_)),
    };
    pieces
        .iter()
        .any(strays)
        .then(|| format!("a correction may hold only events of tenant `{tenant}`"))
}
