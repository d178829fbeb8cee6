//! What a dry run shows.

use serde::{Deserialize, Serialize};
use tocsin_core::operations::{DryRunOutcome, DryRunResult};
use tocsin_domain::{channel::Channel, content::Content, text::shorten};
use utoipa::ToSchema;
use uuid::Uuid;

use super::HIDDEN;
use crate::extract::Caller;

/// How much of each text a dry run shows, in bytes.
const BRIEF: usize = 200;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Forecast)]
pub struct DryRunView {
    pub outcome: DryRunOutcomeView,
    /// How many messages this row stands for. Only the first 20 of an event have a row each.
    pub count: usize,
    pub reason: Option<String>,
    pub recipient: Option<String>,
    pub channel: Option<Channel>,
    pub subject: Option<String>,
    /// Cut short in a dry run.
    pub text: Option<String>,
    /// Left out of a dry run.
    pub html: Option<String>,
    pub tenant: Option<String>,
    pub r#type: Option<String>,
    pub event_id: Option<String>,
    pub message_id: Option<Uuid>,
    pub dead_letter_id: Option<Uuid>,
}

impl DryRunView {
    pub(crate) fn whole<const ROLE: u8>(result: DryRunResult, caller: &Caller<ROLE>) -> Self {
        let DryRunResult { outcome, why, event, dead_letter, message, content, count } = result;
        let may_read = caller.may_read(event.as_ref().is_some_and(|event| event.sensitive));
        let hidden = || Content { body: Some(HIDDEN.to_owned()), ..Content::default() };
        let content = content.map(|it| if may_read { it } else { hidden() }).unwrap_or_default();
        DryRunView {
            outcome: outcome.into(),
            count,
            reason: why,
            recipient: message.as_ref().and_then(|spec| spec.to.identity(spec.channel)),
            channel: message.as_ref().map(|spec| spec.channel),
            subject: content.subject,
            text: content.body,
            html: content.html,
            tenant: event.as_ref().map(|event| event.tenant.clone()),
            r#type: event.as_ref().map(|event| event.kind.clone()),
            event_id: event.map(|event| event.id),
            message_id: message.map(|spec| spec.id.0),
            dead_letter_id: dead_letter.map(|id| id.0),
        }
    }

    pub(crate) fn brief<const ROLE: u8>(result: DryRunResult, caller: &Caller<ROLE>) -> Self {
        let whole = DryRunView::whole(result, caller);
        let cut = |text: Option<String>| text.map(|text| shorten(&text, BRIEF));
        DryRunView { subject: cut(whole.subject), text: cut(whole.text), html: None, ..whole }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schema(as = Prospect)]
pub enum DryRunOutcomeView {
    Send,
    Wait,
    Skip,
    Fail,
    Refuse,
    Close,
    Keep,
}

impl From<DryRunOutcome> for DryRunOutcomeView {
    fn from(outcome: DryRunOutcome) -> Self {
        match outcome {
            DryRunOutcome::Send => Self::Send,
            DryRunOutcome::Wait => Self::Wait,
            DryRunOutcome::Skip => Self::Skip,
            DryRunOutcome::Fail => Self::Fail,
            DryRunOutcome::Refuse => Self::Refuse,
            DryRunOutcome::Close => Self::Close,
            DryRunOutcome::Keep => Self::Keep,
        }
    }
}
