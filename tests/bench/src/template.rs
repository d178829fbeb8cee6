//! The settings of the SAM template that decide the figures, so that the benchmark follows them.

use anyhow::{Context, Result};
use serde_json::Value;

pub struct Template {
    pub memory_mb: f64,
    /// The most stream records in one invocation of the relay.
    pub relay_batch: usize,
    /// The pattern that a stream record must match to reach the relay.
    pub stream_filter: Value,
    pub indexes: Vec<Index>,
    pub alarms: usize,
    /// Queues that Lambda polls.
    pub polled_queues: usize,
}

/// A global secondary index that projects only keys.
#[derive(Clone)]
pub struct Index {
    pub name: String,
    pub hash_key: String,
    pub range_key: String,
}

impl Template {
    pub fn parse(yaml: &str) -> Result<Self> {
        let stream = after(yaml, "Type: DynamoDB\n")?;
        let pattern = after(stream, "Pattern: >-")?;
        let filter = serde_json::Deserializer::from_str(pattern).into_iter().next();
        Ok(Template {
            memory_mb: word(after(after(yaml, "\n  MemorySize:")?, "Default:")?).parse()?,
            relay_batch: word(after(stream, "BatchSize:")?).parse()?,
            stream_filter: filter.context("the stream's filter is empty")??,
            indexes: yaml.split("IndexName:").skip(1).map(Index::parse).collect::<Result<_>>()?,
            alarms: yaml.matches("Type: AWS::CloudWatch::Alarm\n").count(),
            polled_queues: yaml.matches("Type: SQS\n").count(),
        })
    }
}

impl Index {
    fn parse(yaml: &str) -> Result<Self> {
        let hash_key = after(yaml, "AttributeName:")?;
        let range_key = after(hash_key, "AttributeName:")?;
        let [name, hash_key, range_key] = [yaml, hash_key, range_key].map(|at| word(at).to_owned());
        Ok(Index { name, hash_key, range_key })
    }
}

fn after<'a>(yaml: &'a str, marker: &str) -> Result<&'a str> {
    let split = yaml.split_once(marker);
    Ok(split.with_context(|| format!("the template has no {marker:?}"))?.1)
}

fn word(yaml: &str) -> &str {
    yaml.trim_start().split([' ', ',', '\n']).next().unwrap_or_default()
}

#[test]
fn the_deployed_template_can_be_read() {
    let template = Template::parse(include_str!("../../../infra/template.yaml")).unwrap();
    assert!(template.stream_filter.is_object());
    assert!(!template.indexes.is_empty() && template.alarms > 0 && template.polled_queues > 0);
}
