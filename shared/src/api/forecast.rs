//! What a dry run shows, and what failures have in common.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{App, Caller, Result, Stamp, notifications::HIDDEN};
use crate::{
    catalog::Content,
    channel::Channel,
    job::Work,
    pipeline::{Cause, Forecast, Group, Prospect},
    text::shorten,
};

/// How much of each text a dry run shows, in bytes.
const BRIEF: usize = 200;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Forecast)]
pub(super) struct ForecastView {
    outcome: Prospect,
    reason: Option<String>,
    recipient: Option<String>,
    channel: Option<Channel>,
    subject: Option<String>,
    /// Cut short in a dry run.
    text: Option<String>,
    /// Left out of a dry run.
    html: Option<String>,
    tenant: Option<String>,
    r#type: Option<String>,
    event_id: Option<String>,
    message_id: Option<Uuid>,
    dead_letter_id: Option<Uuid>,
}

impl ForecastView {
    pub fn whole<const ROLE: u8>(forecast: Forecast, caller: &Caller<ROLE>) -> Self {
        let Forecast { prospect, why, event, letter, message, content } = forecast;
        let may_read = caller.may_read(event.as_ref().is_some_and(|event| event.sensitive));
        let hidden = || Content { body: Some(HIDDEN.to_owned()), ..Content::default() };
        let content = content.map(|it| if may_read { it } else { hidden() }).unwrap_or_default();
        ForecastView {
            outcome: prospect,
            reason: why,
            recipient: message.as_ref().and_then(|intent| intent.to.identity(intent.channel)),
            channel: message.as_ref().map(|intent| intent.channel),
            subject: content.subject,
            text: content.body,
            html: content.html,
            tenant: event.as_ref().map(|event| event.tenant.clone()),
            r#type: event.as_ref().map(|event| event.kind.clone()),
            event_id: event.map(|event| event.id),
            message_id: message.map(|intent| intent.id.0),
            dead_letter_id: letter.map(|id| id.0),
        }
    }

    pub fn brief<const ROLE: u8>(forecast: Forecast, caller: &Caller<ROLE>) -> Self {
        let whole = ForecastView::whole(forecast, caller);
        let cut = |text: Option<String>| text.map(|text| shorten(&text, BRIEF));
        ForecastView { subject: cut(whole.subject), text: cut(whole.text), html: None, ..whole }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Causes {
    /// The largest first.
    causes: Vec<CauseView>,
    /// False if only the newest 5,000 were counted.
    complete: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = FailureCause)]
struct CauseView {
    count: usize,
    reason: String,
    r#type: Option<String>,
    channel: Option<Channel>,
    /// Of the newest.
    detail: String,
    first_at: Stamp,
    last_at: Stamp,
}

impl Causes {
    pub async fn of(app: &App, repair: Work) -> Result<Json<Causes>> {
        let (groups, complete) = app.causes(&repair).await?;
        let view =
            |(Cause { reason, kind, channel }, Group { count, detail, first, last })| CauseView {
                count,
                reason,
                r#type: kind,
                channel,
                detail,
                first_at: Stamp(first),
                last_at: Stamp(last),
            };
        Ok(Json(Causes { causes: groups.into_iter().map(view).collect(), complete }))
    }
}
