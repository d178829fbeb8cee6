//! What the API answers with, and the command line reads.
//!
//! These types are the public contract, and docs/openapi.json is made from them. None of them is stored,
//! so the table's format and the API can change apart.

mod archive;
mod audit;
mod causes;
mod dead_letters;
mod dry_run;
mod events;
mod health;
mod inbox;
mod jobs;
mod keys;
mod messages;
mod pauses;
mod preferences;
mod recipients;
mod sources;
mod stats;
mod tenants;
mod timestamp;
mod why;

pub use archive::Archived;
pub use audit::AuditEntry;
pub use causes::{CauseView, Causes};
pub use dead_letters::DeadLetterView;
pub use dry_run::{DryRunOutcomeView, DryRunView};
pub use events::{NoteView, Processed, Receipt, Receipts};
pub use health::{Alive, HealthReport, Now, OpenBreaker};
pub use inbox::{AllRead, InboxMessage, InboxToken, Unread};
pub use jobs::{JobView, Repair};
pub use keys::{KeyView, NewKey};
pub use messages::{AttemptView, CancelAnswer, MessageView, Retried};
pub use pauses::PauseView;
pub use preferences::{PreferencesView, SuppressionView};
pub use recipients::{
    EndpointSecret, Erased, GroupMember, Imported, MembersChanged, RecipientFields, RecipientView,
    RowError,
};
pub use sources::{BindingView, PreviewView, RuleView, TypeView};
pub use stats::{Stats, StatsRow};
pub use tenants::{TenantName, TenantView};
pub use timestamp::Timestamp;
pub use why::{DeadLetterStory, EventStory, Line, MessageStory, Story, Tone};

/// Stands in for text that the caller may not read.
const HIDDEN: &str = "[hidden: this type is sensitive]";
