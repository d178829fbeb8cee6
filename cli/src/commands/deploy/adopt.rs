//! Makes a retained or restored table fit for a stack to use.

use anyhow::{Context, Result, ensure};
use tocsin_core::store::Index;

use crate::{
    aws_cli::{aws, describe_stack, value_of},
    output::{items, print},
    remote::table_named,
};

/// Answers the template's parameters for it.
pub(super) async fn adopt(table: &str, stack: &str) -> Result<[String; 2]> {
    let call = |command: &str, option: &[(&str, &str)]| {
        aws(&format!("dynamodb {command}"), &[&[("table-name", table)], option].concat())
    };
    let mut about = call("describe-table", &[])?["Table"].take();
    let has = |name: &str| {
        items(&about["GlobalSecondaryIndexes"]).iter().any(|it| it["IndexName"] == name)
    };
    for Index { name, .. } in Index::ALL {
        ensure!(
            has(name),
            "{table} has no index `{name}`; restore a table with all of its indexes"
        );
    }

    // A restored table comes without these three.
    if about["StreamSpecification"]["StreamEnabled"] != true {
        call(
            "update-table",
            &[("stream-specification", "StreamEnabled=true,StreamViewType=NEW_IMAGE")],
        )?;
        about = call("describe-table", &[])?["Table"].take();
    }
    ensure!(
        about["StreamSpecification"]["StreamViewType"] == "NEW_IMAGE",
        "the stream of {table} does not carry new images alone; turn it off, and run this again",
    );
    if call("describe-time-to-live", &[])?["TimeToLiveDescription"]["TimeToLiveStatus"]
        == "DISABLED"
    {
        call(
            "update-time-to-live",
            &[("time-to-live-specification", "Enabled=true,AttributeName=ttl")],
        )?;
    }
    let recovery = ("point-in-time-recovery-specification", "PointInTimeRecoveryEnabled=true");
    call("update-continuous-backups", &[recovery])?;

    // A pipeline that keeps the option must not pause a running stack with each deploy.
    let running = describe_stack(stack).ok();
    if running.as_ref().and_then(|stack| value_of(stack, "Output", "TableName")) != Some(table) {
        table_named(table).await?.adopt().await.with_context(|| format!("cannot pause {table}"))?;
        print("The stack starts paused. When it is safe to send, run `tocsin resume --all`.");
    }
    let stream = about["LatestStreamArn"].as_str().context("the table has no stream")?;
    Ok([format!("AdoptedTable={table}"), format!("AdoptedTableStream={stream}")])
}
