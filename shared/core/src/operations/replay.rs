//! What an operator can do with a dead letter: correct it, replay it or discard it.

use std::sync::Arc;

use tocsin_catalog::Catalog;
use tocsin_domain::{
    api_key::ApiKey,
    arrival::Arrival,
    dead_letter::{Correction, DeadLetter, DeadLetterReason, Handled, Origin, Refusal},
    id::ItemKey,
    message::{Reason, Status},
    record::{Phase, Record},
    time::Clock,
};
use tocsin_store::{
    Chunks, DeadLetterStore, RecordStore, Result, StoreError, Stored, dead_letter_key,
};

use crate::{
    Resources,
    accept::{Acceptance, Acceptor, Age, ParseOptions, ParsedInput, Parser, Verdict},
    dead_letters::DeadLetters,
};

#[derive(Debug, thiserror::Error)]
pub enum CorrectionRefused {
    #[error("it stands for a stored record, and has no text to correct")]
    NoText,
    #[error("a correction may hold only events of tenant `{0}`")]
    OtherTenant(String),
    #[error("it is closed, or has been corrected too often")]
    Closed,
}

pub struct Replays {
    store: DeadLetterStore,
    records: RecordStore,
    dead_letters: DeadLetters,
    parser: Parser,
    acceptor: Acceptor,
    catalog: Arc<Catalog>,
    clock: Arc<dyn Clock>,
}

impl Replays {
    pub fn new(resources: &Resources) -> Self {
        Replays {
            store: resources.store.dead_letters.clone(),
            records: resources.store.records.clone(),
            dead_letters: DeadLetters::new(resources),
            parser: Parser::new(resources),
            acceptor: Acceptor::new(resources),
            catalog: resources.catalog.clone(),
            clock: resources.clock.clone(),
        }
    }

    /// Sets what a replay takes in place of the original, which stays. The inner error says why not.
    pub async fn correct(
        &self,
        letter: &mut Stored<DeadLetter>,
        body: &str,
        by: &ApiKey,
    ) -> Result<Result<(), CorrectionRefused>> {
        let Origin::Intake(arrival) = &letter.origin else {
            return Ok(Err(CorrectionRefused::NoText));
        };
        // The letter's tenant can read the correction, unless it is only the default for want of one.
        let owner = letter.tenant().filter(|_| letter.refusal.reason != DeadLetterReason::NoTenant);
        let confined_to = by.tenant.as_deref().or(owner).map(str::to_owned);
        let inputs = self.parser.parse(body, arrival, Age::Any);
        if let Some(problem) = strays(&inputs, confined_to.as_deref()) {
            return Ok(Err(problem));
        }
        let mut events = inputs.iter().filter_map(|input| input.original.event.as_ref());
        let sensitive = events.any(|event| self.catalog.is_sensitive(event));

        let mut chunks = Chunks::new(dead_letter_key(letter.id));
        let body = chunks.add_text(body);
        let mut is_corrected = false;
        let correct = |letter: &mut DeadLetter| {
            is_corrected = letter.record(self.clock.now(), &by.id, Handled::Corrected);
            if is_corrected {
                letter.correction = Some(Correction {
                    body: body.clone(),
                    confined_to: confined_to.clone(),
                    sensitive,
                });
            }
            is_corrected
        };
        self.store.update_text(letter, chunks, correct).await?;
        Ok(is_corrected.then_some(()).ok_or(CorrectionRefused::Closed))
    }

    pub(super) async fn body_to_replay(&self, letter: &DeadLetter) -> Result<String> {
        self.store
            .text(letter, letter.correction.as_ref().map_or(&letter.body, |it| &it.body))
            .await
    }

    /// A correction is checked again, since the catalog decides how a tenant is read.
    pub(super) fn parse_again<'a>(
        &self,
        letter: &DeadLetter,
        body: &'a str,
        arrival: &'a Arrival,
        age: Age,
    ) -> Vec<ParsedInput<'a>> {
        let options = ParseOptions { arrived: Some(letter.at), ..age.into() };
        let mut inputs = self.parser.parse(body, arrival, options);
        let tenant = letter.correction.as_ref().and_then(|it| it.confined_to.as_deref());
        if let Some(problem) = strays(&inputs, tenant) {
            inputs.truncate(1);
            inputs[0].verdict = Verdict::Refuse(DeadLetterReason::NoTenant.because(problem));
        }
        inputs
    }

    /// Puts a dead letter through again. Harmless to repeat: its event is then a repeat.
    pub async fn replay(&self, letter: &mut Stored<DeadLetter>, by: &str, age: Age) -> Result<()> {
        let body = self.body_to_replay(letter).await?;
        let refusal = match &letter.origin {
            Origin::Intake(arrival) => {
                self.accept_again(self.parse_again(letter, &body, arrival, age)).await?
            }
            Origin::Record => self.restore(&body).await?,
        };
        self.close(letter, by, refusal.map_or(Handled::Replayed, Handled::RefusedAgain)).await
    }

    pub async fn discard(&self, letter: &mut Stored<DeadLetter>, by: &str) -> Result<()> {
        if let Origin::Record = letter.origin
            && letter.refusal.reason == DeadLetterReason::Exhausted
            && let Ok(Some(mut record)) =
                self.record_named(&self.dead_letters.body(letter).await?).await?
        {
            self.records.update(&mut record, |record| self.give_up(record, by)).await?;
        }
        self.close(letter, by, Handled::Discarded).await
    }

    async fn accept_again(&self, mut inputs: Vec<ParsedInput<'_>>) -> Result<Option<Refusal>> {
        if inputs.len() == 1 {
            return self.after_accepting(self.acceptor.accept(inputs.remove(0)).await?).await;
        }
        // Each part that is refused becomes a dead letter of its own.
        for input in inputs {
            self.after_accepting(self.acceptor.accept_or_dead_letter(input).await?).await?;
        }
        Ok(None)
    }

    async fn after_accepting(&self, acceptance: Acceptance) -> Result<Option<Refusal>> {
        match acceptance {
            Acceptance::Refused(refusal) => Ok(Some(refusal)),
            Acceptance::Repeat(receipt) => self.records.watch(&receipt.event).await.map(|()| None),
            Acceptance::New(_) | Acceptance::Ignored => Ok(None),
        }
    }

    /// Writes a record anew, which puts it back in its lists and in front of the relay.
    async fn restore(&self, body: &str) -> Result<Option<Refusal>> {
        let mut record = match self.record_named(body).await? {
            Ok(Some(record)) => record,
            Ok(None) => return Ok(None),
            Err(error) => return Ok(Some(DeadLetterReason::Unreadable.because(error))),
        };
        if let Some(Phase::FanningOut(fan_out)) = record.ledger.as_mut().map(|l| &mut l.phase) {
            fan_out.stalls = 0;
        }
        record.report_afresh();
        // Writing over a live attempt would take it from its owner.
        let is_leased = record.message.as_ref().is_some_and(|message| {
            message.status() == Status::Sending && !message.is_due(self.clock.now())
        });
        if is_leased || !self.records.save_if_unchanged(&mut record).await?.won() {
            return Err(StoreError::Busy("restore a record"));
        }
        Ok(None)
    }

    /// The outer error is the table's; the inner one says the record cannot be decoded.
    async fn record_named(&self, body: &str) -> Result<Result<Option<Stored<Record>>>> {
        let Ok(key) = serde_json::from_str::<ItemKey>(body) else { return Ok(Ok(None)) };
        match self.records.get(&key).await {
            Err(error) if !error.is_undecodable() => Err(error),
            record => Ok(record),
        }
    }

    /// Ends whatever in `record` was quarantined.
    fn give_up(&self, record: &mut Record, by: &str) -> bool {
        let (now, retention) = (self.clock.now(), self.catalog.settings.retention());
        if let Some(message) = record.message.as_mut().filter(|message| message.is_due(now)) {
            if message.status() == Status::Sending {
                message.abandon(now, self.catalog.settings.schedule(), 0.0);
            }
            if message.ended_at().is_none() {
                let why = Reason::Discarded.because(format!("by key {by}"));
                message.end(now, Status::Cancelled, why);
            }
            return true;
        }
        let fanning_out =
            record.ledger.as_mut().filter(|l| matches!(l.phase, Phase::FanningOut(_)));
        fanning_out.map(|ledger| ledger.phase = Phase::Expiring(now + retention)).is_some()
    }

    async fn close(
        &self,
        letter: &mut Stored<DeadLetter>,
        by: &str,
        result: Handled,
    ) -> Result<()> {
        let record = |letter: &mut DeadLetter| letter.record(self.clock.now(), by, result.clone());
        self.store.update(letter, record).await
    }
}

/// Says so if a correction reaches outside `tenant`. Feedback from SES could, as it suppresses.
fn strays(inputs: &[ParsedInput], tenant: Option<&str>) -> Option<CorrectionRefused> {
    let tenant = tenant?;
    let strays = |input: &ParsedInput| match &input.original.event {
        Some(event) => event.tenant != tenant,
        None => inputs.len() > 1 || !matches!(input.verdict, Verdict::Refuse(_)),
    };
    inputs.iter().any(strays).then(|| CorrectionRefused::OtherTenant(tenant.to_owned()))
}
