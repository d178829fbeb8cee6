//! The CloudFormation resources that connect a catalog's sources to the intake queues.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tocsin_catalog::{
    Catalog,
    settings::{Filter, Source, Topic},
};
use tocsin_domain::id::Hash;

type Resources = Vec<(String, Value)>;

pub fn resources(catalog: &Catalog) -> Result<Resources> {
    let mut resources = Resources::new();
    let mut by_topic = BTreeMap::<_, (&Topic, Vec<_>)>::new();
    let mut rules = Vec::new();
    for (name, source) in &catalog.settings.sources {
        if let Some(topic) = &source.topic {
            by_topic
                .entry(topic.arn())
                .or_insert((topic, Vec::new()))
                .1
                .push((name.as_str(), source));
        }
        if let Some(bus) = &source.bus {
            // Named for what it matches, so that renaming a source does not replace it.
            let rule =
                format!("Rule{}", Hash::of(&[bus, &source.bus_sources(name).join(" ")]).hex(6));
            resources.push((rule.clone(), bus_rule(catalog, name, source)));
            rules.push(arn_of(&rule));
        }
    }

    // A queue has one policy, so the stack's own topic for SES's feedback is subscribed here too.
    let feedback = json!({"Ref": "FeedbackTopic"});
    resources.push(("FeedbackSubscription".to_owned(), subscription(feedback.clone(), "Intake")));
    for (intake, is_fifo) in [("Intake", false), ("FifoIntake", true)] {
        let topics: Vec<_> =
            by_topic.values().filter(|(topic, _)| topic.is_fifo() == is_fifo).collect();
        let senders = [
            (
                "sns",
                topics
                    .iter()
                    .map(|(topic, _)| json!(topic.arn()))
                    .chain((!is_fifo).then(|| feedback.clone()))
                    .collect(),
            ),
            ("events", if is_fifo { Vec::new() } else { rules.clone() }),
        ];
        resources.extend(queue_policies(intake, &senders));
        for (topic, sources) in topics {
            let mut subscription = subscription(json!(topic.arn()), intake);
            subscription["Properties"]["Region"] = json!(topic.region());
            if let Some((scope, policy)) = topic_filter(catalog, sources)? {
                subscription["Properties"]["FilterPolicyScope"] = json!(scope);
                subscription["Properties"]["FilterPolicy"] = policy;
            }
            resources
                .push((format!("Subscription{}", Hash::of(&[topic.arn()]).hex(6)), subscription));
        }
    }
    if catalog.settings.outcomes.exchange.is_some() {
        resources.extend(outcomes_queue());
    }
    Ok(resources)
}

fn arn_of(resource: &str) -> Value {
    json!({"Fn::GetAtt": [resource, "Arn"]})
}

/// To the queue `{name}Queue`. The envelope is kept, since it says which topic a message came through.
fn subscription(topic: Value, name: &str) -> Value {
    json!({
        "Type": "AWS::SNS::Subscription",
        "DependsOn": [format!("{name}Policy"), format!("{name}DeadPolicy")],
        "Properties": {
            "TopicArn": topic,
            "Protocol": "sqs",
            "Endpoint": arn_of(&format!("{name}Queue")),
            "RawMessageDelivery": false,
            "RedrivePolicy": {"deadLetterTargetArn": arn_of(&format!("{name}DeadQueue"))},
        },
    })
}

fn bus_rule(catalog: &Catalog, name: &str, source: &Source) -> Value {
    let mut pattern = json!({"source": source.bus_sources(name)});
    if let Some(types) = wanted_types(catalog, name, source) {
        pattern["detail-type"] = json!(types);
    }
    let target = json!({"Id": "tocsin", "Arn": arn_of("IntakeQueue"), "DeadLetterConfig": {"Arn": arn_of("IntakeDeadQueue")}});
    json!({
        "Type": "AWS::Events::Rule",
        "Properties": {"EventBusName": source.bus, "EventPattern": pattern, "Targets": [target]},
    })
}

/// What a filter must let through; `None` if that is everything.
fn wanted_types(catalog: &Catalog, name: &str, source: &Source) -> Option<Vec<Value>> {
    let declared = catalog.event_types().filter(|event_type| event_type.source == name);
    let wanted = declared.map(|event_type| match event_type.name.split_once('*') {
        Some((start, _)) => (!start.is_empty()).then(|| json!({"prefix": start})),
        None => Some(json!(event_type.name)),
    });
    let wanted: Vec<_> = wanted.collect::<Option<_>>()?;
    (!matches!(source.filter, Filter::Usual(false)) && !wanted.is_empty()).then_some(wanted)
}

/// Only if every source on the topic asks for the same filter.
fn topic_filter(
    catalog: &Catalog,
    sources: &[(&str, &Source)],
) -> Result<Option<(&'static str, Value)>> {
    let place_of = |source: &Source| match &source.filter {
        Filter::On(place) => place.clone(),
        Filter::Usual(_) => "body.type".to_owned(),
    };
    let place = place_of(sources[0].1);
    let wanted = sources.iter().map(|(name, source)| {
        wanted_types(catalog, name, source).filter(|_| place_of(source) == place)
    });
    let Some(types) = wanted.collect::<Option<Vec<_>>>().map(|types| types.concat()) else {
        return Ok(None);
    };

    let (scope, path) = match place.split_once('.') {
        Some(("attributes", name)) => ("MessageAttributes", vec![name]),
        _ => ("MessageBody", place.split('.').skip(1).collect()),
    };
    ensure!(
        types.len() * path.len() <= 150,
        "source `{}` has more types than SNS can filter on; remove its `filter`",
        sources[0].0
    );
    Ok(Some((scope, path.iter().rfold(json!(types), |inner, key| json!({*key: inner})))))
}

/// Lets each service send to `{name}Queue` and its dead-letter queue, from these ARNs only.
fn queue_policies(name: &str, senders: &[(&str, Vec<Value>)]) -> Resources {
    let senders: Vec<_> = senders.iter().filter(|(_, arns)| !arns.is_empty()).collect();
    let policy = |name: String| {
        let queue = format!("{name}Queue");
        let allow = |(service, arns): &&(&str, Vec<Value>)| {
            json!({
                "Effect": "Allow",
                "Principal": {"Service": format!("{service}.amazonaws.com")},
                "Action": "sqs:SendMessage",
                "Resource": arn_of(&queue),
                "Condition": {"ArnEquals": {"aws:SourceArn": arns}},
            })
        };
        let document = json!({"Version": "2012-10-17", "Statement": senders.iter().map(allow).collect::<Vec<_>>()});
        let properties = json!({"Queues": [{"Ref": queue}], "PolicyDocument": document});
        (
            format!("{name}Policy"),
            json!({"Type": "AWS::SQS::QueuePolicy", "Properties": properties}),
        )
    };
    [name.to_owned(), format!("{name}Dead")]
        .into_iter()
        .filter(|_| !senders.is_empty())
        .map(policy)
        .collect()
}

/// Holds outcomes until the bridge has published them.
fn outcomes_queue() -> Resources {
    let queue = |suffix: &str| {
        let name = json!({"Fn::Sub": format!("${{AWS::StackName}}-{suffix}")});
        let properties = json!({"QueueName": name, "SqsManagedSseEnabled": true, "MessageRetentionPeriod": 1_209_600});
        json!({"Type": "AWS::SQS::Queue", "Properties": properties})
    };
    let (mut live, topic) = (queue("outcomes"), json!({"Ref": "OutcomesTopic"}));
    live["Properties"]["RedrivePolicy"] =
        json!({"deadLetterTargetArn": arn_of("OutcomesDeadQueue"), "maxReceiveCount": 1000});
    let mut subscription = subscription(topic.clone(), "Outcomes");
    subscription["Properties"]["RawMessageDelivery"] = json!(true);
    let own = [
        ("OutcomesQueue", live),
        ("OutcomesDeadQueue", queue("outcomes-dead")),
        ("OutcomesSubscription", subscription),
    ];
    own.into_iter()
        .map(|(name, resource)| (name.to_owned(), resource))
        .chain(queue_policies("Outcomes", &[("sns", vec![topic])]))
        .collect()
}
