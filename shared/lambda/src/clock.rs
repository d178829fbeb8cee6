//! The real time. Everything else is given a clock, so that tests and `tocsin dev` can move it.

use tocsin_domain::time::{Clock, Time};

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        jiff::Timestamp::now().into()
    }
}
