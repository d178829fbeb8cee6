//! A child process, and what Linux knows of its use of the machine. It dies when it is dropped.

use std::{
    fs,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command, log: NamedTempFile) -> Result<Self> {
        let (out, err) = (log.as_file().try_clone()?, log.as_file().try_clone()?);
        let child = command.stdin(Stdio::null()).stdout(out).stderr(err).spawn();
        let child = child.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        Ok(Process { child, log })
    }

    /// Of all its threads, in user and kernel mode. The scheduler counts this in nanoseconds.
    pub fn cpu_ms(&self) -> Result<f64> {
        let mut nanoseconds = 0.0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            nanoseconds += first_number(&fs::read_to_string(thread?.path().join("schedstat"))?)?;
        }
        Ok(nanoseconds / 1e6)
    }

    pub fn peak_memory_mb(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        Ok(first_number(status.split_once("VmHWM:").context("no peak memory")?.1)? / 1024.0)
    }

    pub fn log_bytes(&self) -> Result<u64> {
        Ok(self.log.as_file().metadata()?.len())
    }

    pub fn last_words(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(10)..].join("\n")
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("it ended with {status}"),
            None => Ok(()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn first_number(text: &str) -> Result<f64> {
    Ok(text.split_whitespace().next().unwrap_or_default().parse()?)
}
