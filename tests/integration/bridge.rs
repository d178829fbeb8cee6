//! `tocsin bridge amqp`, between a real RabbitMQ and `tocsin dev`.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use lapin::{
    BasicProperties, Channel, Confirmation, ExchangeKind,
    options::{BasicPublishOptions, ExchangeDeclareOptions, QueueDeclareOptions},
};
use serde_json::json;
use tocsin_channels::http_client;
use tocsin_domain::time::MINUTE;

use crate::{
    cli::folder_with_catalog,
    support::{Process, Rabbit, Receiver, SETTINGS, column, eventually, sorted, tocsin},
};

struct Bridge {
    child: Child,
    health: String,
}

impl Bridge {
    fn start(
        folder: &Path,
        dev: &Process,
        arguments: &[&str],
        variables: &[(&str, &str)],
    ) -> Bridge {
        let mut command = tocsin(folder);
        command.args(["bridge", "amqp", "--health", "127.0.0.1:0"]).args(arguments);
        command.env("TOCSIN_URL", &dev.url).envs(variables.iter().copied());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let health = lines.next().unwrap().unwrap().rsplit(' ').next().unwrap().to_owned();
        std::thread::spawn(move || lines.count());
        Bridge { child, health }
    }

    async fn becomes(&self, status: u16) {
        let client = http_client().no_proxy().build().unwrap();
        eventually(&format!("the bridge answers {status}"), async || {
            client.get(&self.health).send().await.unwrap().status() == status
        })
        .await;
    }

    fn terminate(mut self) {
        Command::new("kill").args(["-TERM", &self.child.id().to_string()]).status().unwrap();
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

async fn estate(more_settings: &str) -> (Rabbit, tempfile::TempDir, Process) {
    let (rabbit, folder) = (Rabbit::start().await, folder_with_catalog());
    let settings =
        SETTINGS.replace("[sources.shop]", "[sources.shop]\nexchange = 'shop'") + more_settings;
    std::fs::write(folder.path().join("catalog/tocsin.toml"), settings).unwrap();
    let dev = Process::start(folder.path());
    (rabbit, folder, dev)
}

async fn declare(channel: &Channel, exchange: &str) {
    let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
    channel
        .exchange_declare(exchange.into(), ExchangeKind::Topic, durable, Default::default())
        .await
        .unwrap();
}

/// Bare JSON, named only by its routing key. Says whether any queue took it.
async fn publish(channel: &Channel, key: &str, id: &str, text: &str) -> bool {
    let body = json!({"to": {"email": "a@example.com"}, "text": text}).to_string();
    let properties = BasicProperties::default().with_delivery_mode(2).with_message_id(id.into());
    let mandatory = BasicPublishOptions { mandatory: true, ..Default::default() };
    let published =
        channel.basic_publish("shop".into(), key.into(), mandatory, body.as_bytes(), properties);
    let confirmed = tokio::time::timeout(MINUTE, published.await.unwrap());
    matches!(confirmed.await.unwrap().unwrap(), Confirmation::Ack(None))
}

async fn waiting_in(channel: &Channel, queue: &str) -> u32 {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    channel.queue_declare(queue.into(), passive, Default::default()).await.unwrap().message_count()
}

async fn taken(dev: &Process) -> u64 {
    dev.get("/notifications/stats").await["processedEvents"].as_u64().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_when_the_broker_is_killed_and_the_bridge_is_stopped_mid_stream() {
    let (mut rabbit, folder, dev) = estate("").await;
    let url = rabbit.url.clone();
    let start = || Bridge::start(folder.path(), &dev, &["--url", &url, "--prefetch", "4"], &[]);
    let bridge = start();
    bridge.becomes(503).await;
    let (_connection, channel) = rabbit.connect().await.unwrap();
    declare(&channel, "shop").await;
    bridge.becomes(200).await;

    let publish_all = async |channel: &Channel, numbers: std::ops::Range<u32>| {
        let each =
            numbers.map(async |n| publish(channel, "Email", &format!("{n:04}"), "words").await);
        assert!(futures_util::future::join_all(each).await.iter().all(|routed| *routed));
    };
    publish_all(&channel, 0..600).await;
    eventually("some have crossed", async || taken(&dev).await > 20).await;
    rabbit.kill();
    bridge.becomes(503).await;
    assert!(taken(&dev).await < 600, "the broker died too late to prove anything");

    rabbit.resume().await;
    bridge.becomes(200).await;
    let (_connection, channel) = rabbit.connect().await.unwrap();
    publish_all(&channel, 600..900).await;
    bridge.terminate();
    assert!(taken(&dev).await < 900, "the bridge stopped too late to prove anything");
    let _bridge = start();

    eventually("all have crossed", async || taken(&dev).await == 900).await;
    dev.advance("1s").await;
    let subjects = sorted(column(dev.get("/dev/sent").await.as_array().unwrap(), "subject"));
    assert_eq!(subjects, (0..900).map(|n| format!("About {n:04}")).collect::<Vec<_>>());
    assert_eq!(dev.get("/health/report").await["healthy"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn over_tls_with_quorum_queues_it_binds_exactly_the_catalogs_types_and_publishes_outcomes_that_are_routed()
 {
    let (rabbit, folder, dev) = estate("[outcomes]\nexchange = 'outcomes'").await;
    let (_connection, channel) = rabbit.connect().await.unwrap();
    declare(&channel, "shop").await;
    declare(&channel, "outcomes").await;
    channel.queue_declare("heard".into(), Default::default(), Default::default()).await.unwrap();
    let bound = channel.queue_bind(
        "heard".into(),
        "outcomes".into(),
        "#.sent".into(),
        Default::default(),
        Default::default(),
    );
    bound.await.unwrap();

    let certificate = rabbit.home.path().join("cert.pem").display().to_string();
    let trust = ("SSL_CERT_FILE", certificate.as_str());
    let bridge =
        Bridge::start(folder.path(), &dev, &["--url", &rabbit.tls_url, "--quorum"], &[trust]);
    bridge.becomes(200).await;
    assert!(
        publish(&channel, "Sms", "1", "words").await
            && !publish(&channel, "Unknown", "2", "words").await
    );
    assert!(publish(&channel, "Email", "3", &"x".repeat(1 << 20)).await);
    eventually("the large one is set aside", async || {
        waiting_in(&channel, "tocsin.dead").await == 1
    })
    .await;
    bridge.terminate();

    let sqs = Receiver::start().await;
    let outcome = |kind: &str| json!({"ReceiptHandle": kind, "Body": json!({"id": kind, "type": format!("tocsin.message.{kind}")}).to_string()});
    sqs.will_reply(
        200,
        &[],
        &json!({"Messages": [outcome("sent"), outcome("failed")]}).to_string(),
    );
    std::fs::remove_dir_all(folder.path().join("catalog/Sms")).unwrap();
    let variables = [
        trust,
        ("AWS_ENDPOINT_URL", &sqs.url),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "a"),
        ("AWS_SECRET_ACCESS_KEY", "b"),
    ];
    let bridge = Bridge::start(
        folder.path(),
        &dev,
        &["--url", &rabbit.tls_url, "--quorum", "--outcomes-queue", &sqs.url],
        &variables,
    );
    bridge.becomes(200).await;
    assert!(!publish(&channel, "Sms", "4", "words").await);

    eventually("the queue is read again", async || sqs.count() > 3).await;
    let deleted: Vec<_> = sqs
        .calls()
        .into_iter()
        .filter(|call| call.header("x-amz-target").ends_with("DeleteMessage"))
        .collect();
    assert!(matches!(&deleted[..], [only] if only.body.contains(r#""ReceiptHandle":"sent""#)));
    assert_eq!(waiting_in(&channel, "heard").await, 1);
}
