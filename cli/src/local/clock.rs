//! A running clock that can be put forward.

use std::{
    fs, io,
    path::PathBuf,
    sync::atomic::{AtomicI64, Ordering::SeqCst},
};

use tocsin_domain::time::{Clock, Time};
use tocsin_lambda::SystemClock;

pub(super) struct DevClock {
    /// Milliseconds ahead of the system's. Kept in a file, so a restart does not turn time back.
    offset: AtomicI64,
    file: PathBuf,
}

impl DevClock {
    pub fn open(file: PathBuf, now: Option<Time>) -> io::Result<Self> {
        let kept = || fs::read_to_string(&file).ok()?.parse().ok();
        let offset = now.map(|now| now.0 - SystemClock.now().0).or_else(kept).unwrap_or(0);
        let clock = DevClock { offset: offset.into(), file };
        clock.keep()?;
        Ok(clock)
    }

    pub fn advance_to(&self, time: Time) {
        self.offset.fetch_max(time.0 - SystemClock.now().0, SeqCst);
    }

    pub fn keep(&self) -> io::Result<()> {
        let draft = self.file.with_extension("new");
        fs::write(&draft, self.offset.load(SeqCst).to_string())?;
        fs::rename(draft, &self.file)
    }
}

impl Clock for DevClock {
    fn now(&self) -> Time {
        Time(SystemClock.now().0 + self.offset.load(SeqCst))
    }
}
