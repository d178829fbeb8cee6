//! Asks AWS through its own command line, as `deploy` does through SAM's. Linking five more SDK
//! clients for a few reads would add minutes to every build of this program.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::output::items;

/// Runs `aws COMMAND --NAME=VALUE...`.
pub fn aws(command: &str, options: &[(&str, &str)]) -> Result<Value> {
    let output = (Command::new("aws").args(command.split(' ')).arg("--output=json"))
        .args(options.iter().map(|(name, value)| format!("--{name}={value}")))
        .output()
        .context("cannot run `aws`; install the AWS CLI")?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`aws {command}` failed: {}", said.trim());
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub fn describe_stack(name: &str) -> Result<Value> {
    Ok(aws("cloudformation describe-stacks", &[("stack-name", name)])?["Stacks"][0].take())
}

/// One of a stack's outputs or parameters, by `kind`: `Output` or `Parameter`.
pub fn value_of<'a>(stack: &'a Value, kind: &str, name: &str) -> Option<&'a str> {
    let pairs = items(&stack[format!("{kind}s")]);
    pairs.iter().find(|pair| pair[format!("{kind}Key")] == name)?[format!("{kind}Value")].as_str()
}
