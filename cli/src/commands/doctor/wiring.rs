//! Whether events can get from their sources to the functions.

use anyhow::Result;
use serde_json::Value;

use super::{Findings, Patient, fault_unless};
use crate::{
    aws_cli::aws,
    commands::deploy::subscriptions::resources,
    output::{items, plain},
};

/// AWS gives policies and patterns as JSON in a string.
fn parsed(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap_or_default()).unwrap_or_default()
}

pub fn subscriptions(patient: &Patient) -> Result<Findings> {
    let (wanted, mut findings) = (resources(&patient.catalog)?, Findings::new());
    for (logical, resource) in &wanted {
        let properties = &resource["Properties"];
        let check = match resource["Type"].as_str() {
            Some("AWS::SNS::Subscription") => subscription,
            Some("AWS::Events::Rule") => rule,
            _ => continue,
        };
        let address = properties.get("EventBusName").unwrap_or(&properties["TopicArn"]);
        let address = plain(address.get("Ref").unwrap_or(address));
        let problem = match patient.resources.get(logical) {
            Some(id) => check(id, properties).unwrap_or_else(|error| Some(format!("{error:#}"))),
            None => Some("it is in the catalog and not in the stack; deploy".to_owned()),
        };
        findings.extend(
            problem.into_iter().flat_map(|it| fault_unless(false, format!("{address}: {it}"))),
        );
    }
    for (logical, id) in &patient.resources {
        let is_generated = logical.starts_with("Subscription") || logical.starts_with("Rule");
        let is_wanted = wanted.iter().any(|(name, _)| name == logical);
        findings.extend(fault_unless(
            !is_generated || is_wanted,
            format!("{id} is in the stack and not in the catalog; deploy, or pass --env"),
        ));
    }
    Ok(findings)
}

fn subscription(arn: &str, wanted: &Value) -> Result<Option<String>> {
    let mut options = vec![("subscription-arn", arn)];
    options.extend(wanted["Region"].as_str().map(|region| ("region", region)));
    let actual = aws("sns get-subscription-attributes", &options)?["Attributes"].take();
    let filter = Some(parsed(&actual["FilterPolicy"])).filter(|it| *it != serde_json::json!({}));
    let problems = [
        (actual["PendingConfirmation"] == "true", "its subscription is not confirmed"),
        (
            wanted["RawMessageDelivery"] != (actual["RawMessageDelivery"] == "true"),
            "raw message delivery was changed",
        ),
        (
            filter.unwrap_or_default() != wanted["FilterPolicy"],
            "its filter is not the catalog's; deploy",
        ),
        (
            parsed(&actual["RedrivePolicy"])["deadLetterTargetArn"].is_null(),
            "its subscription has no dead-letter queue",
        ),
    ];
    Ok(first(problems))
}

fn rule(id: &str, wanted: &Value) -> Result<Option<String>> {
    // On any bus but the default, the id is `BUS|NAME`.
    let bus = wanted["EventBusName"].as_str().unwrap_or("default");
    let options =
        |option| [(option, id.rsplit(['|', '/']).next().unwrap_or(id)), ("event-bus-name", bus)];
    let actual = aws("events describe-rule", &options("name"))?;
    let targets = aws("events list-targets-by-rule", &options("rule"))?;
    Ok(first([
        (actual["State"] == "DISABLED", "its rule is disabled"),
        (
            parsed(&actual["EventPattern"]) != wanted["EventPattern"],
            "its rule's pattern is not the catalog's; deploy",
        ),
        (items(&targets["Targets"]).is_empty(), "its rule has no target"),
    ]))
}

fn first<const N: usize>(problems: [(bool, &str); N]) -> Option<String> {
    problems.into_iter().find_map(|(is_so, problem)| is_so.then(|| problem.to_owned()))
}

pub fn triggers(patient: &Patient) -> Result<Findings> {
    // By part of the source's ARN, with `$` for its end.
    let wanted: [(_, &[_]); 3] = [
        ("Consumer", &["-intake$", "-intake.fifo$"]),
        ("Retrier", &["-work$", "-work-dead$", "-intake-dead$", "-intake-dead.fifo$"]),
        ("Relay", &["/stream/"]),
    ];
    let mut findings = Findings::new();
    for (function, sources) in wanted {
        let function = patient.resource(function)?;
        let listed = aws("lambda list-event-source-mappings", &[("function-name", function)])?;
        for source in sources {
            let is_it = |it: &&Value| (plain(&it["EventSourceArn"]) + "$").contains(source);
            let problem = match items(&listed["EventSourceMappings"]).iter().find(is_it) {
                None => "is missing",
                Some(trigger) if trigger["State"] != "Enabled" => "is not enabled",
                Some(trigger) if items(&trigger["FunctionResponseTypes"]).is_empty() => {
                    "does not take partial batch replies, and so loses what fails"
                }
                Some(_) => continue,
            };
            let source = source.trim_matches(['-', '$', '/']);
            findings
                .extend(fault_unless(false, format!("{function}: its {source} trigger {problem}")));
        }
    }
    let timer = patient.resource("SchedulerEveryMinute")?;
    let timer =
        aws("events describe-rule", &[("name", timer.rsplit('/').next().unwrap_or(timer))])?;
    findings
        .extend(fault_unless(timer["State"] == "ENABLED", "the scheduler's timer is not enabled"));
    Ok(findings)
}

pub fn redrive(patient: &Patient) -> Result<Findings> {
    let mut findings = Findings::new();
    for name in ["Intake", "FifoIntake", "Work"] {
        let url = patient.resource(&format!("{name}Queue"))?;
        let dead =
            patient.resource(&format!("{name}DeadQueue"))?.rsplit('/').next().unwrap_or_default();
        let about =
            aws("sqs get-queue-attributes", &[("queue-url", url), ("attribute-names", "All")])?;
        let target = plain(&parsed(&about["Attributes"]["RedrivePolicy"])["deadLetterTargetArn"]);
        findings.extend(fault_unless(
            target.ends_with(&format!(":{dead}")),
            format!("{url} does not redrive to {dead}, so a poison message would loop"),
        ));
    }
    Ok(findings)
}
