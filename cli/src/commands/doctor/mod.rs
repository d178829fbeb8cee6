//! Compares a deployed stack with its catalog, and with what it needs from the account. Reads only.

mod account;
mod wiring;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde_json::{Value, json};
use tocsin_catalog::Catalog;

use super::check::loaded;
use crate::{
    aws_cli::{aws, describe_stack, describe_table, value_of},
    output::{Output, items, plain},
};

#[derive(clap::Args)]
pub struct Doctor {
    /// The CloudFormation stack, in the region and account that the AWS CLI would use
    #[arg(long, value_name = "NAME")]
    stack: String,
    #[arg(long, value_name = "DIR", default_value = "catalog")]
    catalog: PathBuf,
    /// Apply the catalog's `[env.NAME]`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
}

struct DeployedStack {
    catalog: Catalog,
    stack: Value,
    /// Physical ids, by logical id.
    resources: BTreeMap<String, String>,
    /// As DynamoDB describes it.
    table: Result<Value>,
}

impl DeployedStack {
    fn resource(&self, logical: &str) -> Result<&str> {
        Ok(self.resources.get(logical).with_context(|| format!("the stack has no {logical}"))?)
    }

    fn table(&self) -> Result<&Value> {
        self.table.as_ref().map_err(|error| anyhow!("{error:#}"))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    /// It may be meant.
    Warning,
    Fault,
}

/// What is wrong, and what to do about it. A check that finds nothing has passed.
type Findings = Vec<(Verdict, String)>;

type Check = fn(&DeployedStack) -> Result<Findings>;

const CHECKS: [(&str, Check); 8] = [
    ("stack", account::stack),
    ("subscriptions", wiring::subscriptions),
    ("triggers", wiring::triggers),
    ("redrive", wiring::redrive),
    ("table", account::table),
    ("alarms", account::alarms),
    ("sender", account::sender),
    ("ses", account::ses),
];

fn fault(is_so: bool, problem: impl Into<String>) -> Option<(Verdict, String)> {
    is_so.then(|| (Verdict::Fault, problem.into()))
}

fn warning(is_so: bool, problem: impl Into<String>) -> Option<(Verdict, String)> {
    is_so.then(|| (Verdict::Warning, problem.into()))
}

fn found<const N: usize>(findings: [Option<(Verdict, String)>; N]) -> Findings {
    findings.into_iter().flatten().collect()
}

fn unchecked(error: &anyhow::Error) -> String {
    format!("not checked: {error:#}; put that right, and run this again")
}

impl Doctor {
    /// False on any fault. A check that cannot be made is one.
    pub fn run(self, output: Output) -> Result<bool> {
        let catalog = loaded(&self.catalog, self.env.as_deref())?.catalog;
        let stack = describe_stack(&self.stack)?.with_context(|| {
            format!(
                "there is no stack `{}`; check its name, the region and the account",
                self.stack
            )
        })?;
        let listed = aws("cloudformation list-stack-resources", &[("stack-name", &self.stack)])?;
        let ids = |it: &Value| (plain(&it["LogicalResourceId"]), plain(&it["PhysicalResourceId"]));
        let resources = items(&listed["StackResourceSummaries"]).iter().map(ids).collect();
        let table = value_of(&stack, "Output", "TableName").context("the stack names no table");
        let table = table.and_then(describe_table);
        let deployed = &DeployedStack { catalog, stack, resources, table };

        let results = std::thread::scope(|scope| {
            let running = CHECKS.map(|(name, check)| (name, scope.spawn(move || check(deployed))));
            running.map(|(name, check)| (name, check.join().expect("no check panics")))
        });
        let mut rows = Vec::new();
        for (check, result) in results {
            let mut findings =
                result.unwrap_or_else(|error| vec![(Verdict::Fault, unchecked(&error))]);
            findings.extend(findings.is_empty().then(|| (Verdict::Ok, String::new())));
            rows.extend(findings.iter().map(
                |(verdict, detail)| json!({"check": check, "verdict": verdict, "detail": detail}),
            ));
        }
        output.print(&json!(rows), || {
            let line = |row: &Value| {
                let [verdict, check, detail] =
                    ["verdict", "check", "detail"].map(|it| plain(&row[it]));
                format!("{verdict:8} {check:14} {detail}").trim_end().to_owned()
            };
            rows.iter().map(line).collect::<Vec<_>>().join("\n")
        });
        Ok(rows.iter().all(|row| row["verdict"] != "fault"))
    }
}
