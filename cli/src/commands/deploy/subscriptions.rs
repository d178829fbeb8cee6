//! The CloudFormation resources that connect a catalog's sources to the intake queues.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tocsin_core::{catalog::Settings, id::Digest};

pub(super) fn resources(settings: &Settings) -> Vec<(String, Value)> {
    let topics = settings.sources.values().filter_map(|source| source.topic.as_ref());
    let topics: BTreeMap<_, _> = topics.map(|topic| (topic.arn(), topic)).collect();
    let mut resources = Vec::new();
    for (intake, is_fifo) in [("Intake", false), ("FifoIntake", true)] {
        let topics: Vec<_> = topics.values().filter(|topic| topic.is_fifo() == is_fifo).collect();
        if topics.is_empty() {
            continue;
        }
        let (queue, dead, policy) =
            (format!("{intake}Queue"), format!("{intake}DeadQueue"), format!("{intake}Policy"));
        let arns: Vec<_> = topics.iter().map(|topic| topic.arn()).collect();
        resources.push((policy.clone(), queue_policy(&queue, &arns)));
        resources.push((format!("{intake}DeadPolicy"), queue_policy(&dead, &arns)));

        resources.extend(topics.iter().map(|topic| {
            let subscription = json!({
                "Type": "AWS::SNS::Subscription",
                "DependsOn": [policy, format!("{intake}DeadPolicy")],
                "Properties": {
                    "TopicArn": topic.arn(),
                    "Region": topic.region(),
                    "Protocol": "sqs",
                    "Endpoint": arn_of(&queue),
                    // The envelope says which topic a message really came through.
                    "RawMessageDelivery": false,
                    "RedrivePolicy": {"deadLetterTargetArn": arn_of(&dead)},
                },
            });
            // Named for the topic, so that renaming a source does not resubscribe.
            (format!("Subscription{}", Digest::of(&[topic.arn()]).hex(6)), subscription)
        }));
    }
    resources
}

fn arn_of(resource: &str) -> Value {
    json!({"Fn::GetAtt": [resource, "Arn"]})
}

fn queue_policy(queue: &str, topics: &[&str]) -> Value {
    let statement = json!({
        "Effect": "Allow",
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": arn_of(queue),
        "Condition": {"ArnEquals": {"aws:SourceArn": topics}},
    });
    json!({
        "Type": "AWS::SQS::QueuePolicy",
        "Properties": {
            "Queues": [{"Ref": queue}],
            "PolicyDocument": {"Version": "2012-10-17", "Statement": [statement]},
        },
    })
}
