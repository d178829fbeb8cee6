//! Whether the stack has what it needs from its account.

use anyhow::{Context, Result};
use serde_json::Value;
use tocsin_catalog::settings::EmailProvider;
use tocsin_domain::channel::Channel;

use super::{DeployedStack, Findings, fault, found, warning};
use crate::{
    aws_cli::{aws, if_present, value_of},
    commands::deploy::adopt::{is_recoverable, missing_index, stream_of},
    output::{items, plain},
};

pub fn stack(deployed: &DeployedStack) -> Result<Findings> {
    let status = plain(&deployed.stack["StackStatus"]);
    let has_failed = ["ROLLBACK", "FAILED", "DELETE"].iter().any(|word| status.contains(word));
    let failed = format!("it is {status}; its events in CloudFormation say why. Then deploy again");
    let busy = format!("it is {status}; run this again when that has finished");
    Ok(found([fault(has_failed, failed).or(warning(!status.ends_with("_COMPLETE"), busy))]))
}

pub fn table(deployed: &DeployedStack) -> Result<Findings> {
    let table = deployed.table()?;
    let name = plain(&table["TableName"]);
    let expiry = aws("dynamodb describe-time-to-live", &[("table-name", &name)])?;
    let expiry = &expiry["TimeToLiveDescription"];
    let expires =
        plain(&expiry["TimeToLiveStatus"]).starts_with("ENABL") && expiry["AttributeName"] == "ttl";
    Ok(found([
        missing_index(table).and_then(|index| {
            fault(true, format!("{name} has no index `{index}`; add it as the template defines it"))
        }),
        fault(
            stream_of(table).is_none(),
            format!(
                "its stream is off, so no outcome is published; deploy with `--adopt-table {name}`"
            ),
        ),
        fault(
            !expires,
            "time to live is off, so finished records stay for ever; turn it on for the attribute \
             `ttl` with `aws dynamodb update-time-to-live`",
        ),
        warning(
            !is_recoverable(&name)?,
            "point-in-time recovery is off; turn it on with `aws dynamodb update-continuous-backups`",
        ),
    ]))
}

pub fn alarms(deployed: &DeployedStack) -> Result<Findings> {
    let topic =
        value_of(&deployed.stack, "Parameter", "AlarmTopic").context("it has no alarm topic")?;
    let mut findings = alarm_topic(topic)?;
    let prefix = plain(&deployed.stack["StackName"]) + "-";
    let listed = aws("cloudwatch describe-alarms", &[("alarm-name-prefix", &prefix)])?;
    for (_, name) in deployed.resources.iter().filter(|(logical, _)| logical.ends_with("Alarm")) {
        let entry = name.strip_prefix(&prefix).unwrap_or(name);
        let alarm = items(&listed["MetricAlarms"]).iter().find(|it| it["AlarmName"] == *name);
        let Some(alarm) = alarm else {
            findings.extend(fault(true, format!("{name} is gone; make it as the template does")));
            continue;
        };
        findings.extend(found([
            fault(
                alarm["ActionsEnabled"] == false,
                format!("{name} is muted; run `aws cloudwatch enable-alarm-actions`"),
            ),
            warning(
                alarm["StateValue"] == "ALARM",
                format!("{name} is firing; see docs/runbook.md#{entry}"),
            ),
        ]));
    }
    Ok(findings)
}

fn alarm_topic(topic: &str) -> Result<Findings> {
    let ask = |command| aws(command, &[("topic-arn", topic)]);
    let Some(about) = if_present(ask("sns get-topic-attributes"))? else {
        let problem = format!("there is no topic {topic}; deploy with another `--alarm-topic`");
        return Ok(found([fault(true, problem)]));
    };
    let listed = ask("sns list-subscriptions-by-topic")?;
    // The others say `PendingConfirmation` or `Deleted`.
    let is_confirmed = |it: &Value| plain(&it["SubscriptionArn"]).starts_with("arn:");
    Ok(found([
        fault(
            !items(&listed["Subscriptions"]).iter().any(is_confirmed),
            format!("nobody hears {topic}; run `aws sns subscribe`, and confirm the subscription"),
        ),
        fault(
            plain(&about["Attributes"]["KmsMasterKeyId"]).ends_with("alias/aws/sns"),
            format!(
                "CloudWatch cannot use the key that encrypts {topic}; give it a key of your own \
                 that admits CloudWatch, or none"
            ),
        ),
    ]))
}

/// The catalog's sender, if it sends by SES.
fn ses_sender(deployed: &DeployedStack) -> Option<String> {
    let email = &deployed.catalog.settings.email;
    let from = email.from.as_ref().filter(|_| email.providers().contains(&EmailProvider::Ses))?;
    Some(from.address().to_owned())
}

pub fn sender(deployed: &DeployedStack) -> Result<Findings> {
    let Some(address) = ses_sender(deployed) else { return Ok(Findings::new()) };
    // The command line does not follow this operation's pages by itself.
    let mut token = None::<String>;
    loop {
        let after: Vec<_> = token.iter().map(|token| ("next-token", token.as_str())).collect();
        let page = aws("sesv2 list-email-identities", &after)?;
        if items(&page["EmailIdentities"]).iter().any(|identity| covers(identity, &address)) {
            return Ok(Findings::new());
        }
        token = page["NextToken"].as_str().map(str::to_owned);
        if token.is_none() {
            let problem = format!(
                "SES has verified neither {address} nor its domain in this region; run \
                 `aws sesv2 create-email-identity`, and complete the verification"
            );
            return Ok(found([fault(true, problem)]));
        }
    }
}

/// To SES, case matters in an address and not in a domain, which also covers its subdomains.
fn covers(identity: &Value, address: &str) -> bool {
    let name = plain(&identity["IdentityName"]);
    let is_below = |mark| address.to_lowercase().ends_with(&format!("{mark}{name}").to_lowercase());
    let is_named =
        if name.contains('@') { name == address } else { is_below('@') || is_below('.') };
    let status = identity["VerificationStatus"].as_str();
    let is_unverified = matches!(status, Some("PENDING" | "FAILED" | "NOT_STARTED"));
    is_named && identity["SendingEnabled"] == true && !is_unverified
}

pub fn ses(deployed: &DeployedStack) -> Result<Findings> {
    if ses_sender(deployed).is_none() {
        return Ok(Findings::new());
    }
    let account = aws("sesv2 get-account", &[])?;
    // A quota of -1 is no limit.
    let quota = |name: &str| {
        account["SendQuota"][name].as_f64().filter(|it| *it >= 0.0).unwrap_or(f64::INFINITY)
    };
    let (a_second, a_day) = (quota("MaxSendRate"), quota("Max24HourSend"));
    let rate = deployed.catalog.settings.rate(Channel::Email);
    Ok(found([
        fault(
            account["SendingEnabled"] == false,
            "this account's sending is paused; the SES console says why. Until it is back, run \
             `tocsin pause --channel email`",
        ),
        fault(
            account["SendQuota"]["SentLast24Hours"].as_f64().is_some_and(|sent| sent >= a_day),
            format!("the quota of {a_day} emails a day is used up; ask AWS to raise it"),
        ),
        warning(
            account["EnforcementStatus"] == "PROBATION",
            "AWS is reviewing this account's sending; answer its support case",
        ),
        warning(
            account["ProductionAccessEnabled"] == false,
            "the account is in the sandbox, and can mail only verified addresses; ask AWS for \
             production access",
        ),
        warning(
            rate.is_some_and(|rate| f64::from(rate.get()) > a_second),
            format!("`[email] rate` is above the account's quota of {a_second} a second; lower it"),
        ),
    ]))
}
