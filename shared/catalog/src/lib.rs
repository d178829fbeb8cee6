//! The catalog: the user's sources, event types, schemas, rules and templates, and what they make of
//! an input. Nothing here does I/O.
//!
//! [`intake`] finds the events in an input and checks their contracts, [`routing`] applies the
//! rules, and [`render`] makes each message's content.

mod catalog;
pub mod event_type;
pub mod intake;
pub mod preview;
pub mod render;
pub mod routing;
pub mod settings;
pub mod signature;
pub mod template;
pub mod tenant;

pub use catalog::{Catalog, Example};
