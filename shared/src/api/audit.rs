//! The audit trail.

use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{
    App, Params, Read, Result, Routes, Stamp,
    list::{Listing, Paging},
};
use crate::{
    channel::Channel,
    id::MessageId,
    pipeline::AuditFilter,
    trail::{Happening, What},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(audit))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    event_id: Option<String>,
    correlation_id: Option<String>,
    message_id: Option<Uuid>,
    /// Only what operators asked for.
    #[serde(default)]
    operators: bool,
    /// Only what this key asked for.
    by: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuditEntry {
    id: Uuid,
    /// When the step began. An attempt's result has the time of its start.
    at: Stamp,
    #[schema(example = "attempt.failed")]
    action: String,
    detail: Option<String>,
    /// The id of the key that asked for it.
    by: Option<String>,
    /// That key's name, on an `operator.` entry.
    key_name: Option<String>,
    tenant: Option<String>,
    event_id: Option<String>,
    event_type: Option<String>,
    correlation_id: Option<String>,
    message_id: Option<Uuid>,
    channel: Option<Channel>,
    recipient: Option<String>,
    dead_letter_id: Option<Uuid>,
}

impl AuditEntry {
    pub fn of(happening: &Happening) -> Self {
        let (event, message) = (happening.event, happening.message());
        let told = happening.tell();
        AuditEntry {
            id: happening.id().uuid(),
            at: Stamp(happening.at),
            action: told.action,
            detail: told.detail,
            by: told.by.map(str::to_owned),
            key_name: match happening.what {
                What::Acted(action) => action.key_name.clone(),
                _ => None,
            },
            tenant: happening.tenant().map(str::to_owned),
            event_id: event.map(|event| event.id.clone()),
            event_type: event.map(|event| event.kind.clone()),
            correlation_id: event.map(|event| event.correlation_id().to_owned()),
            message_id: message.map(|message| message.intent.id.0),
            channel: message.map(|message| message.intent.channel),
            recipient: message.map(|message| message.recipient()),
            dead_letter_id: match happening.what {
                What::DeadLettered(letter) | What::Handled(letter, ..) => Some(letter.id.0),
                _ => None,
            },
        }
    }
}

/// List what has happened, newest first.
#[utoipa::path(
    get, path = "/notifications/audit", security(("key" = ["read"])),
    params(Filter, Paging),
    responses((status = 200, content((Vec<AuditEntry> = "application/json"), (String = "text/csv")))),
)]
async fn audit(
    app: App,
    caller: Read,
    listing: Listing<200, 1000>,
    Params(Filter { event_id, correlation_id, message_id, operators, by }): Params<Filter>,
) -> Result<Response> {
    let message_id = message_id.map(MessageId);
    let only_actions = operators || by.is_some();
    let filter = AuditFilter {
        tenant: caller.tenant,
        event_id,
        correlation_id,
        message_id,
        only_actions,
        by,
    };
    let page = app.audit(&filter, listing.from.as_ref(), listing.take, AuditEntry::of).await?;
    Ok(listing.respond(page))
}
