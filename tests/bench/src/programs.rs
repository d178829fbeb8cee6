//! The programs under test, and how each is started.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tempfile::TempDir;

use crate::{
    aws::{ACCOUNT, REGION, TABLE, tls::Authority},
    catalog,
    template::Template,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    Tocsin,
    /// With 500 event types in its catalog, and not 50.
    TocsinLarge,
    TypeScript,
    Python,
}

impl Program {
    pub const PEERS: [Program; 2] = [Program::TypeScript, Program::Python];

    pub fn is_peer(self) -> bool {
        Program::PEERS.contains(&self)
    }

    pub fn name(self) -> &'static str {
        match self {
            Program::Tocsin => "Tocsin",
            Program::TocsinLarge => "Tocsin, 500 types",
            Program::TypeScript => "Powertools TypeScript",
            Program::Python => "Powertools Python",
        }
    }
}

/// The defaults are where `make bench` puts things, from the root of the repository.
#[derive(clap::Args)]
pub struct Paths {
    /// The folder with the function binaries
    #[arg(long, default_value = "target/lambda")]
    pub functions: PathBuf,
    /// The command line, which packs the catalogs
    #[arg(long, default_value = "target/release/tocsin")]
    tocsin: PathBuf,
    /// The TypeScript peer's bundle
    #[arg(long, default_value = "tests/bench/peers/typescript/dist/index.mjs")]
    bundle: PathBuf,
    /// An interpreter that has the Python peer's requirements
    #[arg(long, default_value = ".tools/bench/bin/python")]
    python: PathBuf,
}

/// Everything that the measurements share.
pub struct Setup {
    pub paths: Paths,
    pub template: Template,
    pub authority: Authority,
    pub catalog: PathBuf,
    large_catalog: PathBuf,
    pub scratch: TempDir,
}

impl Setup {
    pub fn new(paths: Paths) -> Result<Self> {
        let scratch = TempDir::new()?;
        let template = fs::read_to_string("infra/template.yaml");
        Ok(Setup {
            template: Template::parse(&template.context("run this from the repository's root")?)?,
            authority: Authority::create(scratch.path())?,
            catalog: catalog::generate(&paths.tocsin, scratch.path(), 50)?,
            large_catalog: catalog::generate(&paths.tocsin, scratch.path(), 500)?,
            paths,
            scratch,
        })
    }

    /// Starts one of `program`'s functions. A peer has only a consumer.
    pub fn command(&self, program: Program, function: &str, aws_url: &str) -> Command {
        let mut command = Command::new(match program {
            Program::TypeScript => node(),
            Program::Python => self.paths.python.clone(),
            Program::Tocsin | Program::TocsinLarge => self.paths.functions.join(function),
        });
        self.lambda_environment(&mut command, aws_url);
        match program {
            Program::Tocsin => command.env("TOCSIN_CATALOG", &self.catalog),
            Program::TocsinLarge => command.env("TOCSIN_CATALOG", &self.large_catalog),
            Program::TypeScript => command.arg(&self.paths.bundle),
            Program::Python => (command.args(["-m", "awslambdaric", "handler.handler"]))
                .env("PYTHONPATH", "tests/bench/peers/python"),
        };
        command
    }

    /// Nothing is inherited, so no program can find real credentials or a real endpoint.
    fn lambda_environment(&self, command: &mut Command, aws_url: &str) {
        command.env_clear().env("HOME", self.scratch.path()).envs([
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ENDPOINT_URL", aws_url),
            ("AWS_REGION", REGION),
            ("AWS_DEFAULT_REGION", REGION),
            ("AWS_ACCESS_KEY_ID", "bench"),
            ("AWS_SECRET_ACCESS_KEY", "bench"),
            // Lambda's is about this long, and every request carries and signs it.
            ("AWS_SESSION_TOKEN", &"t".repeat(900)),
            ("AWS_LAMBDA_FUNCTION_NAME", "bench"),
            ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
            ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", &self.template.memory_mb.to_string()),
            ("AWS_LAMBDA_LOG_GROUP_NAME", "/aws/lambda/bench"),
            ("AWS_LAMBDA_LOG_STREAM_NAME", "bench"),
            ("IDEMPOTENCY_TABLE", TABLE),
            ("TOCSIN_TABLE", TABLE),
            ("TOCSIN_STACK", "bench"),
            ("TOCSIN_WORK_QUEUE_URL", &format!("{aws_url}/{ACCOUNT}/bench-work")),
            (
                "TOCSIN_OUTCOMES_TOPIC_ARN",
                &format!("arn:aws:sns:{REGION}:{ACCOUNT}:bench-outcomes"),
            ),
        ]);
        if aws_url.starts_with("https:") {
            // Rust and Python read a whole bundle; Node adds to the roots that are built into it.
            let Authority { bundle, certificate, .. } = &self.authority;
            command.envs([("SSL_CERT_FILE", bundle), ("AWS_CA_BUNDLE", bundle)]);
            command.env("NODE_EXTRA_CA_CERTS", certificate);
        }
    }

    /// What the figures were measured on.
    pub fn machine(&self, with_peers: bool) -> Result<String> {
        let cpus = fs::read_to_string("/proc/cpuinfo")?;
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let (model, cores) =
            (model.map_or("CPU", |it| it.1), std::thread::available_parallelism()?);
        let mut machine = format!("{cores} cores of {model} ({})", std::env::consts::ARCH);
        if with_peers {
            let version = |program: &Path| output_of(Command::new(program).arg("--version"));
            machine += &format!(", Node {}, {}", version(&node())?, version(&self.paths.python)?);
        }
        Ok(machine)
    }
}

/// The binary itself: a version manager's shim would count towards its start-up.
fn node() -> PathBuf {
    let path = output_of(Command::new("node").args(["--print", "process.execPath"]));
    path.map_or_else(|_| "node".into(), PathBuf::from)
}

pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
