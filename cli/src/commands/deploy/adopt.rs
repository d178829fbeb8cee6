//! Makes a retained or restored table fit for a stack to use.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tocsin_core::operations::adopt_table;
use tocsin_domain::time::{Clock, HOUR};
use tocsin_lambda::SystemClock;
use tocsin_store::Index;

use crate::{
    aws_cli::{aws, describe_stack, describe_table, value_of},
    output::{items, plain, print},
    remote::store_in,
};

/// Answers the template's parameters for it. A table that is refused is left as it was.
pub(super) async fn adopt(name: &str, stack: &str) -> Result<[String; 2]> {
    let running = describe_stack(stack)?.unwrap_or_default();
    let about = describe_table(name)?;
    check(name, &about, stack)?;
    let stream = equip(name, &about)?;

    let store = store_in(name).await?;
    // A pipeline that keeps the option must not pause a running stack with each deploy.
    if value_of(&running, "Output", "TableName") != Some(name) {
        adopt_table(&store, SystemClock.now())
            .await
            .with_context(|| format!("cannot pause {name}"))?;
        print("The stack starts paused. When it is safe to send, run `tocsin resume --all`.");
    } else if value_of(&running, "Parameter", "AdoptedTableStream") != Some(&stream) {
        // No stream holds what was written between the end of the old one and the start of this.
        let rebuild =
            async { store.outbox.ask_for_rebuild(store.outbox.last_relayed().await? - HOUR).await };
        rebuild.await.with_context(|| format!("cannot write to {name}"))?;
    }
    Ok([format!("AdoptedTable={name}"), format!("AdoptedTableStream={stream}")])
}

/// A table keeps the ARN of its last stream after that is turned off.
pub fn stream_of(table: &Value) -> Option<&str> {
    let is_on = table["StreamSpecification"]["StreamEnabled"] == true;
    table["LatestStreamArn"].as_str().filter(|_| is_on)
}

pub fn missing_index(table: &Value) -> Option<&'static str> {
    let indexes = items(&table["GlobalSecondaryIndexes"]);
    let is_missing = |name: &&str| indexes.iter().all(|index| index["IndexName"] != *name);
    Index::ALL.iter().map(|index| index.name).find(is_missing)
}

fn check(name: &str, about: &Value, stack: &str) -> Result<()> {
    let status = plain(&about["TableStatus"]);
    ensure!(status == "ACTIVE", "{name} is {status}; run this again when it is ACTIVE");
    if let Some(index) = missing_index(about) {
        bail!("{name} has no index `{index}`; restore a Tocsin table with all of its indexes");
    }
    let Some(stream) = stream_of(about) else { return Ok(()) };
    ensure!(
        about["StreamSpecification"]["StreamViewType"] == "NEW_IMAGE",
        "the stream of {name} does not carry new images alone; turn it off, and run this again",
    );
    // Adopting would pause the stack that has it, and then both would work on its records.
    let readers = aws("lambda list-event-source-mappings", &[("event-source-arn", stream)])?;
    for reader in items(&readers["EventSourceMappings"]) {
        let function = plain(&reader["FunctionArn"]);
        let owner = function.rsplit(':').next().and_then(|name| name.strip_suffix("-relay"));
        if let Some(owner) = owner.filter(|owner| *owner != stack && reader["State"] != "Deleting")
        {
            bail!(
                "the stack `{owner}` is using {name}; delete that stack, or adopt a restored copy"
            );
        }
    }
    Ok(())
}

/// Turns on the three things that a restored table comes without, and answers its stream's ARN.
fn equip(name: &str, about: &Value) -> Result<String> {
    let call = |command: &str, option: &[(&str, &str)]| {
        aws(&format!("dynamodb {command}"), &[&[("table-name", name)], option].concat())
    };
    if call("describe-time-to-live", &[])?["TimeToLiveDescription"]["TimeToLiveStatus"]
        == "DISABLED"
    {
        let expiry = ("time-to-live-specification", "Enabled=true,AttributeName=ttl");
        call("update-time-to-live", &[expiry])?;
    }
    // Asked first, so as to keep a recovery period that its owner chose.
    if !is_recoverable(name)? {
        let recovery = ("point-in-time-recovery-specification", "PointInTimeRecoveryEnabled=true");
        call("update-continuous-backups", &[recovery])?;
    }
    if let Some(stream) = stream_of(about) {
        return Ok(stream.to_owned());
    }
    let stream = ("stream-specification", "StreamEnabled=true,StreamViewType=NEW_IMAGE");
    call("update-table", &[stream])?;
    // Until it is ACTIVE again.
    call("wait table-exists", &[])?;
    Ok(stream_of(&describe_table(name)?).context("the stream did not start")?.to_owned())
}

pub fn is_recoverable(table: &str) -> Result<bool> {
    let backups = aws("dynamodb describe-continuous-backups", &[("table-name", table)])?;
    let recovery = &backups["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"];
    Ok(recovery["PointInTimeRecoveryStatus"] == "ENABLED")
}
