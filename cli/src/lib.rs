//! The `tocsin` command, and the local stack that `tocsin dev` runs.

mod aws_cli;
pub mod catalog;
pub mod commands;
pub mod contracts;
pub mod local;
mod output;
mod remote;
mod scenario;
mod when;
