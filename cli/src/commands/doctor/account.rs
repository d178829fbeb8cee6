//! Whether the stack has what it needs from its account.

use anyhow::{Context, Result};
use serde_json::Value;
use tocsin_core::{catalog::EmailProvider, channel::Channel};

use super::{Findings, Patient, Verdict, fault_unless};
use crate::{
    aws_cli::{aws, value_of},
    output::{items, plain},
};

pub fn stack(patient: &Patient) -> Result<Findings> {
    let status = plain(&patient.stack["StackStatus"]);
    let is_settled = status.ends_with("_COMPLETE") && !status.contains("ROLLBACK");
    Ok(fault_unless(
        is_settled,
        format!("its status is {status}; see its events in CloudFormation"),
    ))
}

pub fn table(patient: &Patient) -> Result<Findings> {
    let name =
        value_of(&patient.stack, "Output", "TableName").context("the stack names no table")?;
    let ask = |command: &str| aws(&format!("dynamodb describe-{command}"), &[("table-name", name)]);
    let has_stream = ask("table")?["Table"]["StreamSpecification"]["StreamEnabled"] == true;
    let expires = ask("time-to-live")?["TimeToLiveDescription"]["TimeToLiveStatus"] != "DISABLED";
    let backups = ask("continuous-backups")?["ContinuousBackupsDescription"].take();
    let recovers =
        backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "ENABLED";
    let mut findings = fault_unless(has_stream, "its stream is off, so no outcome is published");
    findings
        .extend(fault_unless(expires, "time to live is off, so finished records stay for ever"));
    findings.extend(
        (!recovers).then(|| (Verdict::Warning, "point-in-time recovery is off".to_owned())),
    );
    Ok(findings)
}

pub fn alarms(patient: &Patient) -> Result<Findings> {
    let topic =
        value_of(&patient.stack, "Parameter", "AlarmTopic").context("it has no alarm topic")?;
    let listed = aws("sns list-subscriptions-by-topic", &[("topic-arn", topic)])?;
    let is_confirmed = |it: &Value| plain(&it["SubscriptionArn"]).starts_with("arn:");
    Ok(fault_unless(
        items(&listed["Subscriptions"]).iter().any(is_confirmed),
        format!("nobody has a confirmed subscription to {topic}"),
    ))
}

/// The catalog's sender, if it sends by SES.
fn ses_sender(patient: &Patient) -> Option<String> {
    let email = &patient.catalog.settings.email;
    let from = email.from.as_ref().filter(|_| email.providers().contains(&EmailProvider::Ses))?;
    Some(from.address().to_lowercase())
}

pub fn sender(patient: &Patient) -> Result<Findings> {
    let Some(address) = ses_sender(patient) else { return Ok(Findings::new()) };
    let (mut is_verified, mut token) = (false, None::<String>);
    loop {
        let after: Vec<_> = token.iter().map(|token| ("next-token", token.as_str())).collect();
        let page = aws("sesv2 list-email-identities", &after)?;
        // A verified domain covers its subdomains.
        let covers = |identity: &Value| {
            let name = plain(&identity["IdentityName"]).to_lowercase();
            let is_above =
                ['@', '.'].iter().any(|mark| address.ends_with(&format!("{mark}{name}")));
            identity["SendingEnabled"] == true
                && (address == name || (is_above && !name.contains('@')))
        };
        is_verified |= items(&page["EmailIdentities"]).iter().any(covers);
        token = page["NextToken"].as_str().map(str::to_owned);
        if is_verified || token.is_none() {
            return Ok(fault_unless(
                is_verified,
                format!("SES has verified neither {address} nor its domain"),
            ));
        }
    }
}

pub fn ses(patient: &Patient) -> Result<Findings> {
    if ses_sender(patient).is_none() {
        return Ok(Findings::new());
    }
    let account = aws("sesv2 get-account", &[])?;
    let mut findings =
        fault_unless(account["SendingEnabled"] != false, "SES has paused this account's sending");
    let quota = account["SendQuota"]["MaxSendRate"].as_f64().unwrap_or(f64::INFINITY);
    let rate = patient.catalog.settings.rate(Channel::Email);
    let warnings = [
        (account["ProductionAccessEnabled"] == false).then(|| {
            "the account is in the sandbox, and can mail only verified addresses".to_owned()
        }),
        rate.is_some_and(|rate| f64::from(rate.get()) > quota)
            .then(|| format!("`[email] rate` is above the account's quota of {quota} a second")),
    ];
    findings.extend(warnings.into_iter().flatten().map(|warning| (Verdict::Warning, warning)));
    Ok(findings)
}
