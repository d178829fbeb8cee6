//! Runs a program as Lambda runs one instance of a function.

pub mod payload;
mod process;
mod runtime;

use std::{
    mem,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail, ensure};
use process::Process;
use runtime::{Call, RuntimeApi};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::sync::mpsc;

use crate::http::Server;

const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Instance {
    name: &'static str,
    process: Process,
    payloads: mpsc::UnboundedSender<String>,
    calls: mpsc::UnboundedReceiver<Call>,
    _server: Server,
    /// From starting the process until it first asked for work.
    pub ready_ms: f64,
    invocations_ms: Vec<f64>,
    /// The CPU time and log bytes that have been reported already.
    reported: (f64, u64),
}

/// What an instance used over some invocations.
pub struct Usage {
    pub function: &'static str,
    pub invocations_ms: Vec<f64>,
    pub cpu_ms: f64,
    pub log_bytes: u64,
    /// Since it started.
    pub peak_memory_mb: f64,
}

impl Instance {
    pub async fn start(name: &'static str, mut command: Command) -> Result<Self> {
        let (api, payloads, calls) = RuntimeApi::new();
        let server = Server::start(api, None)?;
        command.env("AWS_LAMBDA_RUNTIME_API", server.address.to_string());
        let log = NamedTempFile::new()?;
        let started = Instant::now();
        let mut instance = Instance {
            name,
            process: Process::spawn(&mut command, log)?,
            payloads,
            calls,
            _server: server,
            ready_ms: 0.0,
            invocations_ms: Vec::new(),
            reported: (0.0, 0),
        };
        instance.ready_ms = instance.until_idle(started).await?.0;
        Ok(instance)
    }

    /// An invocation lasts, as Lambda bills it, until the function asks for the next one.
    pub async fn invoke(&mut self, payload: &Value) -> Result<Value> {
        self.payloads.send(payload.to_string())?;
        let (elapsed_ms, reply) = self.until_idle(Instant::now()).await?;
        self.invocations_ms.push(elapsed_ms);
        Ok(reply)
    }

    /// Invokes it with a batch, of which no record may fail.
    pub async fn process(&mut self, batch: &Value) -> Result<()> {
        let reply = self.invoke(batch).await?;
        match reply["batchItemFailures"].as_array() {
            Some(failures) if failures.is_empty() => Ok(()),
            _ => Err(self.fault(anyhow!("it answered {reply}"))),
        }
    }

    /// What it has used since this was last asked.
    pub fn usage(&mut self) -> Result<Usage> {
        let now = (self.process.cpu_ms()?, self.process.log_bytes()?);
        let before = mem::replace(&mut self.reported, now);
        Ok(Usage {
            function: self.name,
            invocations_ms: mem::take(&mut self.invocations_ms),
            cpu_ms: now.0 - before.0,
            log_bytes: now.1 - before.1,
            peak_memory_mb: self.process.peak_memory_mb()?,
        })
    }

    async fn until_idle(&mut self, since: Instant) -> Result<(f64, Value)> {
        let mut reply = Value::Null;
        let wait = async {
            loop {
                match tokio::time::timeout(Duration::from_secs(1), self.calls.recv()).await {
                    Ok(Some(Call::AskedForWork(at))) => return Ok(at - since),
                    Ok(Some(Call::Answered(body))) => reply = serde_json::from_slice(&body)?,
                    Ok(Some(Call::Failed(body))) => bail!("{}", String::from_utf8_lossy(&body)),
                    Ok(None) | Err(_) => self.process.ensure_running()?,
                }
                ensure!(since.elapsed() < TIMEOUT, "it timed out");
            }
        };
        let elapsed = wait.await.map_err(|error| self.fault(error))?;
        Ok((elapsed.as_secs_f64() * 1e3, reply))
    }

    fn fault(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow!("{} failed: {error}\nIts log ends:\n{}", self.name, self.process.last_words())
    }
}
