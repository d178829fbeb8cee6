//! Dead letters as the API shows them.

use serde::{Deserialize, Serialize};
use tocsin_domain::dead_letter::{DeadLetter, DeadLetterReason, DeadLetterStatus};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{HIDDEN, Timestamp};
use crate::{extract::Caller, problem::Result, services::App};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = DeadLetter)]
pub struct DeadLetterView {
    pub id: Uuid,
    pub reason: DeadLetterReason,
    pub detail: String,
    pub status: DeadLetterStatus,
    pub created_at: Timestamp,
    pub tenant: Option<String>,
    pub event_id: Option<String>,
    pub source: Option<String>,
    pub r#type: Option<String>,
    /// The original text. Cut short in a list.
    pub body: String,
    pub corrected: bool,
    /// What a replay takes in its place. Left out of a list.
    pub correction: Option<String>,
}

impl DeadLetterView {
    pub(crate) async fn whole<const ROLE: u8>(
        app: &App,
        caller: &Caller<ROLE>,
        letter: &DeadLetter,
    ) -> Result<Self> {
        let mut view = DeadLetterView::brief(app, caller, letter);
        if caller.may_read(app.dead_letters.is_sensitive(letter)) {
            view.body = app.dead_letters.body(letter).await?;
            view.correction = app.dead_letters.correction(letter).await?;
        }
        Ok(view)
    }

    pub(crate) fn brief<const ROLE: u8>(
        app: &App,
        caller: &Caller<ROLE>,
        letter: &DeadLetter,
    ) -> Self {
        let body = if caller.may_read(app.dead_letters.is_sensitive(letter)) {
            &letter.preview
        } else {
            HIDDEN
        };
        let (event, refusal) = (letter.event.as_ref(), letter.current_refusal());
        DeadLetterView {
            id: letter.id.0,
            reason: refusal.reason,
            detail: refusal.detail.clone(),
            status: letter.status(),
            created_at: Timestamp(letter.at),
            tenant: letter.tenant().map(str::to_owned),
            event_id: event.map(|event| event.id.clone()),
            source: event.map(|event| event.source.clone()),
            r#type: event.map(|event| event.kind.clone()),
            body: body.to_owned(),
            corrected: letter.correction.is_some(),
            correction: None,
        }
    }
}
