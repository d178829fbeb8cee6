//! The work that every function shares, from an event arriving to its outcomes being published.
//!
//! Each service is a small struct that takes what it uses from [`Resources`]. A module uses only
//! those above it in this list.
//!
//! | Module | Does |
//! |---|---|
//! | [`resources`] | Holds the catalog, the store, the clock, and what an instance caches |
//! | [`dead_letters`], [`rosters`] | Keep what cannot be processed; link messages that depend on one another |
//! | `checks` | Decides whether a message goes, waits or ends |
//! | [`send`] | Makes one attempt |
//! | [`accept`] | Takes an event in, and records its messages |
//! | [`operations`] | Serves operators and recipients |
//! | [`worker`] | Works through batches from the queues |
//! | [`relay`], [`scheduler`] | Follow the table's stream; pick up what was lost, once a minute |

pub mod accept;
mod checks;
pub mod dead_letters;
mod logging;
pub mod operations;
pub mod relay;
pub mod resources;
pub mod rosters;
pub mod scheduler;
pub mod send;
pub mod worker;

pub use resources::{Config, Resources};
/// What services give their callers from the store. None of it can read or write.
pub use tocsin_store::{AnyItem, Repeats, Result, StoreError, Stored, StoredRecipient};
