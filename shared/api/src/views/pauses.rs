//! A pause as the API shows it.

use serde::{Deserialize, Serialize};
use tocsin_domain::{channel::Channel, pause::Pause};
use utoipa::ToSchema;

use super::Timestamp;
use crate::extract::Caller;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Pause)]
pub struct PauseView {
    pub tenant: Option<String>,
    pub r#type: Option<String>,
    pub channel: Option<Channel>,
    /// The scope, in words.
    pub holds: String,
    pub paused_at: Timestamp,
    /// This and `note` are hidden from one tenant's key if a key that spans tenants made the pause.
    pub by: Option<String>,
    pub note: Option<String>,
}

impl PauseView {
    pub(crate) fn of<const ROLE: u8>(
        Pause { scope, at, by, is_imposed, note }: Pause,
        caller: &Caller<ROLE>,
    ) -> Self {
        let is_theirs = caller.key.tenant.is_none() || !is_imposed;
        PauseView {
            holds: scope.to_string(),
            tenant: scope.tenants.into(),
            r#type: scope.kind,
            channel: scope.channel,
            paused_at: Timestamp(at),
            by: Some(by).filter(|_| is_theirs),
            note: note.filter(|_| is_theirs),
        }
    }
}
