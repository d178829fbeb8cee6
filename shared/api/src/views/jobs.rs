//! Jobs as the API shows them.

use serde::{Deserialize, Serialize};
use tocsin_domain::{
    job::{Job, JobKind, JobStatus},
    page::Cursor,
};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{DryRunView, Timestamp};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Job)]
pub struct JobView {
    pub id: Uuid,
    pub kind: JobKind,
    pub status: JobStatus,
    /// What it goes through, in words.
    pub selection: String,
    pub tenant: Option<String>,
    /// The id of the key that started it.
    pub by: String,
    /// In records a second.
    pub rate: u32,
    /// Grows if there were too many to count at the start.
    pub matched: usize,
    pub done: usize,
    /// Of those done: retried, closed, woken or purged.
    pub changed: usize,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

impl From<Job> for JobView {
    fn from(job: Job) -> Self {
        JobView {
            id: job.id,
            kind: job.kind,
            status: job.status(),
            rate: job.rate,
            matched: job.matched,
            done: job.done,
            changed: job.changed,
            created_at: Timestamp(job.created),
            ended_at: job.ended_at().map(Timestamp),
            selection: job.selection,
            tenant: job.tenant,
            by: job.by,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Repair {
    pub matched: usize,
    /// Unless it is a dry run. A small job is done already.
    pub job: Option<JobView>,
    /// Of a dry run: who would get what.
    pub preview: Vec<DryRunView>,
    /// Set if a dry run has more: send the request again with this as `after`.
    #[schema(value_type = Option<String>)]
    pub next: Option<Cursor>,
}
