//! Every integration test, in one binary.
//!
//! Three harnesses: [`support::App`] is the local stack behind its public interface,
//! [`support::Process`] is the `tocsin` program, and [`world::World`] is the real services on a
//! virtual clock, where any call can be made to fail.

mod access;
mod audience;
mod batches;
#[cfg(feature = "system")]
mod bridge;
mod catalog;
mod claims;
mod cli;
#[cfg(feature = "corpus")]
mod corpus;
mod cost;
mod dead_letters;
mod delivery;
mod digests;
mod drift;
mod envelopes;
mod events;
#[cfg(feature = "long")]
mod fan_out;
mod feedback;
mod followers;
mod formats;
mod gates;
mod holds;
mod inbox;
mod jobs;
#[cfg(feature = "long")]
mod kill;
mod layout;
mod lists;
mod logs;
mod ordering;
mod outages;
mod pauses;
mod preferences;
mod providers;
mod purge;
mod recipients;
mod retention;
mod retries;
mod scenarios;
mod sessions;
mod simulation;
mod size;
#[cfg(feature = "system")]
mod smtp;
mod sources;
mod stats;
mod support;
mod templates;
mod tenants;
mod timing;
mod traces;
mod webhooks;
mod why;
mod world;
