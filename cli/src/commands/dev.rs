use std::{
    fs,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use tocsin_catalog::Example;
use tocsin_domain::{api_key::KeySecret, time::Clock};
use tocsin_lambda::SystemClock;
use tokio::net::TcpListener;

use super::{check::loaded, messages, send};
use crate::{
    local::{Options, Stack},
    output::{print, table},
    remote::{DEFAULT_PORT, Remote},
    when::When,
};

#[derive(clap::Args)]
pub struct Dev {
    #[arg(long, value_name = "DIR", default_value = "catalog")]
    catalog: PathBuf,
    /// Where to keep the table, the queue and what was sent
    #[arg(long, value_name = "DIR", default_value = ".tocsin")]
    data: PathBuf,
    /// On loopback. 0 picks a free one
    #[arg(long, default_value_t = DEFAULT_PORT)]
    port: u16,
    /// Start the clock at this time
    #[arg(long, value_name = "TIME")]
    now: Option<When>,
    /// Apply the catalog's `[env.NAME]`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Publish the catalog's examples, and show the messages they make
    #[arg(long)]
    examples: bool,
}

impl Dev {
    pub async fn run(self) -> Result<()> {
        log_problems();
        let files = self.files();
        let loaded = loaded(&self.catalog, self.env.as_deref())?;
        let examples = self.examples.then(|| loaded.catalog.examples.clone());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {}", self.port))?;
        let url = format!("http://{}", listener.local_addr()?);

        let given = std::env::var("TOCSIN_API_KEY").ok().filter(|key| !key.trim().is_empty());
        let key = given.as_deref().map(KeySecret::from);
        let now = self.now.map(|now| now.after(SystemClock.now()));
        let options = Options {
            data: self.data.clone(),
            now,
            key,
            url: url.clone(),
            echo: true,
            is_sealed: false,
        };
        let stack = Stack::start(loaded.catalog, options).await?;
        print(&format!("Tocsin is listening on {url}\n\n  export TOCSIN_URL={url}"));
        if given.is_none() {
            print(&format!("  export TOCSIN_API_KEY={}", stack.key.expose()));
        }
        print(&format!("\nSign in to the console with TOCSIN_API_KEY: {url}/console\n"));

        let demonstrate = async {
            if let Some(examples) = examples {
                self.demonstrate(&stack, &url, examples).await?;
            }
            self.reload_on_change(&stack, files).await
        };
        tokio::select! {
            served = axum::serve(listener, stack.router()).into_future() => Ok(served?),
            failed = demonstrate => failed,
            _ = tokio::signal::ctrl_c() => Ok(()),
        }
    }

    async fn demonstrate(&self, stack: &Stack, url: &str, examples: Vec<Example>) -> Result<()> {
        let remote = Remote::new(url, stack.key.expose())?;
        for Example { source, id, body, .. } in examples {
            let answer = send::publish(&remote, body, &id, &[("source", source)]).await?;
            print(&send::describe(&answer)?);
        }
        stack.settle().await;
        let messages = remote.list(&["notifications"], &[], 50).await?;
        let tocsin = std::env::args().next().unwrap_or_else(|| "tocsin".to_owned());
        let curl = "curl -H \"Authorization: Bearer $TOCSIN_API_KEY\"";
        print(&format!(
            "\n{}\n\nIn another terminal, with the variables above, try:\n\n  \
             {curl} $TOCSIN_URL/dev/sent\n  \
             {curl} $TOCSIN_URL/dev/clock -d '{{\"advance\": \"2d\"}}'\n  \
             {tocsin} status\n  \
             {tocsin} --help\n\n\
             Edit anything in {} and it is reloaded. Ctrl-C stops the stack.\n",
            table(&messages, messages::COLUMNS),
            self.catalog.display(),
        ));
        Ok(())
    }

    /// A catalog with faults is reported, and the last good one stays in use.
    async fn reload_on_change(&self, stack: &Arc<Stack>, mut files: Vec<Version>) -> Result<()> {
        loop {
            tokio::time::sleep(Duration::from_millis(250)).await;
            let now = self.files();
            if now == files {
                continue;
            }
            files = now;
            match loaded(&self.catalog, self.env.as_deref()) {
                Ok(loaded) => {
                    stack.use_catalog(loaded.catalog).await?;
                    print("Reloaded the catalog.");
                }
                Err(faults) => eprintln!("Not reloaded: {faults}"),
            }
        }
    }

    fn files(&self) -> Vec<Version> {
        let mut files = Vec::new();
        versions(&self.catalog, self.data.canonicalize().ok().as_deref(), 10, &mut files);
        files.sort();
        files
    }
}

type Version = (PathBuf, u64, Option<SystemTime>);

fn versions(folder: &Path, data: Option<&Path>, depth: usize, files: &mut Vec<Version>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        match fs::metadata(&path) {
            _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
            Ok(file) if file.is_file() => files.push((path, file.len(), file.modified().ok())),
            _ if depth == 0 || path.canonicalize().ok().as_deref() == data => {}
            _ => versions(&path, data, depth - 1, files),
        }
    }
}

pub(super) fn log_problems() {
    use tracing_subscriber::{filter::Targets, fmt, prelude::*};
    let ours = Targets::new().with_target("tocsin", tracing::Level::WARN);
    let lines = fmt::layer().with_writer(std::io::stderr).without_time().with_target(false);
    tracing_subscriber::registry().with(lines).with(ours).init();
}
