//! Scenarios: given these people and events, after this long, exactly these messages.

mod compare;
mod file;
mod play;

pub use file::{Scenario, scenario_files};
pub use play::play;
