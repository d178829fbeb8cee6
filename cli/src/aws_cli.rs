//! Asks AWS through its own command line, as `deploy` does through SAM's. Linking five more SDK
//! clients for a few reads would add minutes to every build of this program.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::output::items;

/// `aws` or `sam`, in the region that this program's own clients use. Those prefer `AWS_REGION`,
/// which tools built on botocore may ignore.
pub fn tool(name: &str) -> Command {
    let mut command = Command::new(name);
    command.envs(variable("AWS_REGION").map(|region| ("AWS_DEFAULT_REGION", region)));
    command
}

/// Runs `aws COMMAND --NAME=VALUE...`. Null if it prints nothing.
pub fn aws(command: &str, options: &[(&str, &str)]) -> Result<Value> {
    let output = (tool("aws").args(command.split(' ')).arg("--output=json"))
        .args(options.iter().map(|(name, value)| format!("--{name}={value}")))
        .args(endpoint_for(command).map(|url| format!("--endpoint-url={url}")))
        .env("AWS_CLI_AUTO_PROMPT", "off")
        .output()
        .context("cannot run `aws`; install the AWS CLI")?;
    let said = String::from_utf8_lossy(&output.stderr);
    let said = said.split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(output.status.success(), "`aws {command}` failed: {said}");
    match output.stdout.trim_ascii() {
        [] => Ok(Value::Null),
        text => serde_json::from_slice(text)
            .with_context(|| format!("`aws {command}` did not print JSON")),
    }
}

/// Version 1 of the command line sends SQS calls to AWS whatever the environment says, unless it is
/// given the endpoint as an option.
fn endpoint_for(command: &str) -> Option<String> {
    let names = ["AWS_ENDPOINT_URL_SQS", "AWS_ENDPOINT_URL"];
    names.into_iter().find_map(variable).filter(|_| command.starts_with("sqs "))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `None` if AWS says that there is no such thing. A refusal or an outage stays an error.
pub fn if_present(answer: Result<Value>) -> Result<Option<Value>> {
    // SNS's code, that of most services, SQS's two, and CloudFormation's words for want of one.
    let signs = [
        "(NotFound)",
        "NotFoundException)",
        "NonExistentQueue)",
        "DoesNotExist)",
        "does not exist",
    ];
    match answer {
        Err(error) if signs.iter().any(|sign| error.to_string().contains(sign)) => Ok(None),
        answer => answer.map(Some),
    }
}

pub fn describe_stack(name: &str) -> Result<Option<Value>> {
    let described = if_present(aws("cloudformation describe-stacks", &[("stack-name", name)]))?;
    Ok(described.map(|described| described["Stacks"][0].clone()))
}

pub fn describe_table(name: &str) -> Result<Value> {
    let described = if_present(aws("dynamodb describe-table", &[("table-name", name)]))?;
    Ok(described.with_context(|| format!("this region has no table {name}"))?["Table"].clone())
}

/// One of a stack's outputs or parameters, by `kind`: `Output` or `Parameter`.
pub fn value_of<'a>(stack: &'a Value, kind: &str, name: &str) -> Option<&'a str> {
    let pairs = items(&stack[format!("{kind}s")]);
    pairs.iter().find(|pair| pair[format!("{kind}Key")] == name)?[format!("{kind}Value")].as_str()
}
