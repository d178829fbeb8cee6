//! Tocsin's plain types and pure decisions: ids, time, events, messages and their state machine,
//! recipients, the channel table, and reasons.
//!
//! Nothing here does I/O or reads a clock. Whatever needs the time is told it.

pub mod action;
pub mod address;
pub mod api_key;
pub mod arrival;
pub mod blob;
pub mod breaker;
pub mod bridge;
pub mod calendar;
pub mod channel;
pub mod content;
pub mod counts;
pub mod dead_letter;
pub mod event;
pub mod feedback;
pub mod filter;
pub mod history;
pub mod id;
pub mod job;
pub mod json;
pub mod message;
pub mod outcome;
pub mod page;
pub mod pause;
pub mod plan;
pub mod preferences;
pub mod provider;
pub mod recipient;
pub mod record;
pub mod scope;
pub mod secrets;
pub mod sender;
pub mod signing;
pub mod sms;
pub mod tenant;
pub mod text;
pub mod time;
pub mod token;
pub mod trace;
