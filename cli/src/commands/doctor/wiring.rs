//! Whether events can get from their sources to the functions.
//!
//! A deploy changes only what differs from the last template, so it does not undo a change that was
//! made by hand. The findings say which of the two is needed.

use anyhow::Result;
use serde_json::{Value, json};

use super::{DeployedStack, Findings, fault, unchecked};
use crate::{
    aws_cli::{aws, if_present},
    commands::deploy::{adopt::stream_of, subscriptions::resources},
    output::{items, plain},
};

type Problem = Result<Option<String>>;

/// AWS gives policies and patterns as JSON in a string.
fn parsed(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap_or_default()).unwrap_or_default()
}

/// The name that ends an ARN, a queue's URL, or the `BUS|NAME` of a rule.
fn name_in(id: &str) -> &str {
    id.rsplit([':', '/', '|']).next().unwrap_or(id)
}

fn first<const N: usize>(problems: [(bool, &str); N]) -> Problem {
    Ok(problems.into_iter().find_map(|(is_so, problem)| is_so.then(|| problem.to_owned())))
}

/// The physical id of what a `Ref` or a `Fn::GetAtt` names. Any other value stands for itself.
fn resolved<'a>(deployed: &'a DeployedStack, value: &'a Value) -> Result<&'a str> {
    match value["Ref"].as_str().or(value["Fn::GetAtt"][0].as_str()) {
        Some(logical) => deployed.resource(logical),
        None => Ok(value.as_str().unwrap_or_default()),
    }
}

fn queue_attributes(url: &str) -> Result<Value> {
    let about = aws("sqs get-queue-attributes", &[("queue-url", url), ("attribute-names", "All")])?;
    Ok(about["Attributes"].clone())
}

pub fn subscriptions(deployed: &DeployedStack) -> Result<Findings> {
    let (wanted, mut findings) = (resources(&deployed.catalog)?, Findings::new());
    for (logical, resource) in &wanted {
        let properties = &resource["Properties"];
        let (check, address): (fn(&DeployedStack, &str, &Value) -> Problem, _) =
            match resource["Type"].as_str() {
                Some("AWS::SNS::Subscription") => (subscription, &properties["TopicArn"]),
                Some("AWS::Events::Rule") => (rule, &properties["EventBusName"]),
                Some("AWS::SQS::QueuePolicy") => (queue_policy, &properties["Queues"][0]),
                _ => continue,
            };
        let address = resolved(deployed, address).unwrap_or(logical);
        let problem = match deployed.resources.get(logical) {
            Some(id) => check(deployed, id, properties).unwrap_or_else(|it| Some(unchecked(&it))),
            None => Some("the stack lacks what the catalog asks for; deploy, or pass --env".into()),
        };
        findings.extend(problem.and_then(|problem| fault(true, format!("{address}: {problem}"))));
    }
    for (logical, id) in &deployed.resources {
        let is_generated = logical.starts_with("Subscription") || logical.starts_with("Rule");
        findings.extend(fault(
            is_generated && wanted.iter().all(|(name, _)| name != logical),
            format!("{id} is in the stack and not in the catalog; deploy, or pass --env"),
        ));
    }
    Ok(findings)
}

fn subscription(_: &DeployedStack, arn: &str, wanted: &Value) -> Problem {
    let mut options = vec![("subscription-arn", arn)];
    options.extend(wanted["Region"].as_str().map(|region| ("region", region)));
    let Some(about) = if_present(aws("sns get-subscription-attributes", &options))? else {
        return Ok(Some("its subscription is gone; see docs/runbook.md#drift".to_owned()));
    };
    let actual = &about["Attributes"];
    let filter =
        Some(parsed(&actual["FilterPolicy"])).filter(|it| !it.is_null() && *it != json!({}));
    let scope = actual["FilterPolicyScope"].as_str().unwrap_or("MessageAttributes");
    let is_misplaced = filter.is_some() && wanted["FilterPolicyScope"] != scope;
    first([
        (
            actual["PendingConfirmation"] == "true",
            "its subscription is not confirmed; run `aws sns confirm-subscription` with the token \
             that SNS sent to the queue",
        ),
        (
            wanted["RawMessageDelivery"] != (actual["RawMessageDelivery"] == "true"),
            "RawMessageDelivery was changed; put it back with `aws sns set-subscription-attributes`",
        ),
        (
            is_misplaced || filter.unwrap_or_default() != wanted["FilterPolicy"],
            "its filter is not the catalog's; deploy, and if it stays see docs/runbook.md#drift",
        ),
        (
            parsed(&actual["RedrivePolicy"])["deadLetterTargetArn"].is_null(),
            "its subscription has no dead-letter queue; put its RedrivePolicy back with \
             `aws sns set-subscription-attributes`",
        ),
    ])
}

fn rule(deployed: &DeployedStack, id: &str, wanted: &Value) -> Problem {
    let bus = wanted["EventBusName"].as_str().unwrap_or("default");
    let options = |option| [(option, name_in(id)), ("event-bus-name", bus)];
    let Some(actual) = if_present(aws("events describe-rule", &options("name")))? else {
        return Ok(Some("its rule is gone; see docs/runbook.md#drift".to_owned()));
    };
    let target = name_in(resolved(deployed, &wanted["Targets"][0]["Arn"])?);
    let targets = aws("events list-targets-by-rule", &options("rule"))?;
    first([
        (actual["State"] == "DISABLED", "its rule is disabled; run `aws events enable-rule`"),
        (
            parsed(&actual["EventPattern"]) != wanted["EventPattern"],
            "its rule's pattern is not the catalog's; deploy, and if it stays see \
             docs/runbook.md#drift",
        ),
        (
            items(&targets["Targets"]).iter().all(|it| name_in(&plain(&it["Arn"])) != target),
            &format!("its rule does not target {target}; run `aws events put-targets`"),
        ),
    ])
}

/// A sender that the queue refuses hears of it, and Tocsin does not.
fn queue_policy(deployed: &DeployedStack, _: &str, wanted: &Value) -> Problem {
    let policy = plain(&queue_attributes(resolved(deployed, &wanted["Queues"][0])?)?["Policy"]);
    let statements = items(&wanted["PolicyDocument"]["Statement"]).iter();
    let senders = statements.flat_map(|it| items(&it["Condition"]["ArnEquals"]["aws:SourceArn"]));
    // One that the stack lacks is reported for that.
    let mut senders = senders.filter_map(|sender| resolved(deployed, sender).ok());
    let is_refused = |id: &&str| {
        let end = if id.starts_with("arn:") { id } else { name_in(id) };
        !policy.contains(&format!("{end}\""))
    };
    Ok(senders.find(is_refused).map(|id| {
        format!("its policy does not admit {id}; deploy, and if it stays see docs/runbook.md#drift")
    }))
}

pub fn triggers(deployed: &DeployedStack) -> Result<Findings> {
    let queues = |names: &[&str]| -> Result<Vec<_>> {
        names.iter().map(|name| Ok(name_in(deployed.resource(&format!("{name}Queue"))?))).collect()
    };
    let wanted = [
        ("Consumer", queues(&["Intake", "FifoIntake"])?),
        ("Retrier", queues(&["Work", "WorkDead", "IntakeDead", "FifoIntakeDead"])?),
        // A table that is gone or has no stream is reported for that.
        ("Relay", Vec::from_iter(deployed.table().ok().and_then(stream_of))),
    ];
    let mut findings = Findings::new();
    for (function, sources) in wanted {
        let function = deployed.resource(function)?;
        let listed = aws("lambda list-event-source-mappings", &[("function-name", function)])?;
        for source in sources {
            let is_it = |it: &&Value| {
                let arn = plain(&it["EventSourceArn"]);
                arn == source || name_in(&arn) == source
            };
            let problem = match items(&listed["EventSourceMappings"]).iter().find(is_it) {
                Some(found) => trigger(found)?,
                None => Some("is missing; see docs/runbook.md#drift".to_owned()),
            };
            let told = |problem| format!("{function}: its trigger for {source} {problem}");
            findings.extend(problem.and_then(|problem| fault(true, told(problem))));
        }
    }
    let timer = json!({"Targets": [{"Arn": {"Ref": "Scheduler"}}]});
    let id = deployed.resource("SchedulerEveryMinute")?;
    let told = |problem| format!("the scheduler's timer, {}: {problem}", name_in(id));
    findings.extend(rule(deployed, id, &timer)?.and_then(|problem| fault(true, told(problem))));
    Ok(findings)
}

fn trigger(trigger: &Value) -> Problem {
    let update =
        format!("aws lambda update-event-source-mapping --uuid {}", plain(&trigger["UUID"]));
    let (state, result) = (plain(&trigger["State"]), plain(&trigger["LastProcessingResult"]));
    first([
        (
            !["Enabled", "Enabling", "Creating", "Updating"].contains(&state.as_str()),
            &format!("is {state}; run `{update} --enabled`"),
        ),
        (
            items(&trigger["FunctionResponseTypes"]).is_empty(),
            &format!(
                "ignores partial batch replies, and so loses what fails; run \
                 `{update} --function-response-types ReportBatchItemFailures`"
            ),
        ),
        (result.starts_with("PROBLEM"), &format!("reports \"{result}\"; read the function's log")),
    ])
}

pub fn redrive(deployed: &DeployedStack) -> Result<Findings> {
    let mut findings = Findings::new();
    for name in ["Intake", "FifoIntake", "Work"] {
        let url = deployed.resource(&format!("{name}Queue"))?;
        let (queue, dead) =
            (name_in(url), name_in(deployed.resource(&format!("{name}DeadQueue"))?));
        let Some(actual) = if_present(queue_attributes(url))? else {
            findings.extend(fault(true, format!("{queue} is gone; see docs/runbook.md#drift")));
            continue;
        };
        let target = plain(&parsed(&actual["RedrivePolicy"])["deadLetterTargetArn"]);
        findings.extend(fault(
            name_in(&target) != dead,
            format!(
                "{queue} does not redrive to {dead}, so what keeps failing never becomes a dead \
                 letter; put its RedrivePolicy back with `aws sqs set-queue-attributes`"
            ),
        ));
    }
    Ok(findings)
}
