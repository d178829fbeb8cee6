//! All of Tocsin's logic. The Lambda functions and the command line only wire it up.
//!
//! Dependencies point one way: [`lambda`] and [`api`], then [`pipeline`], then [`store`] and
//! [`channel`], then the plain types, which do no I/O and are told the time.

pub mod action;
pub mod api;
pub mod catalog;
pub mod channel;
pub mod clock;
pub mod compose;
pub mod dead_letter;
pub mod drift;
pub mod event;
pub mod filter;
pub mod id;
pub mod intake;
pub mod job;
pub mod json;
pub mod key;
pub mod lambda;
pub mod message;
pub mod outcome;
pub mod pass;
pub mod pause;
pub mod pipeline;
pub mod preferences;
pub mod recipient;
pub mod route;
pub mod secrets;
pub mod store;
pub mod template;
pub mod tenant;
pub mod text;
pub mod trace;
pub mod trail;
