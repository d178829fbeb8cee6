//! The real providers, against listeners that answer as the services would.

use std::sync::Arc;

use aws_config::{Region, SdkConfig};
use aws_sdk_dynamodb::config::{Credentials, SharedCredentialsProvider};
use serde_json::{Value, json};
use tocsin_core::relay::OutcomeTopic;
use tocsin_domain::{
    address::{Address, InvalidAddress},
    channel::Channel,
    content::Content,
    id::MessageId,
    outcome::Outcome,
    provider::{Delivery, Provider, Reply},
    time::{SECOND, Time},
};
use tocsin_lambda as lambda;
use tocsin_lambda::{SnsTopic, aws};

use crate::support::{Receiver, SETTINGS, catalog_with, file};

fn config(url: &str) -> SdkConfig {
    let credentials =
        SharedCredentialsProvider::new(Credentials::new("a", "b", None, None, "test"));
    (SdkConfig::builder()
        .behavior_version(aws::behavior())
        .http_client(aws::http_client().unwrap()))
    .region(Region::new("eu-west-1"))
    .credentials_provider(credentials)
    .retry_config(aws_config::retry::RetryConfig::standard())
    .endpoint_url(url)
    .build()
}

/// The first provider of `channel`, with the service at `url` and `email` added under `[email]`.
pub fn provider(channel: Channel, url: &str, email: &str) -> Arc<dyn Provider> {
    let settings = SETTINGS.replace("[retry]", &format!("{email}\n[retry]"));
    lambda::providers(&config(url), &catalog_with(&[file("tocsin.toml", &settings)]))
        .unwrap()
        .of(channel)[0]
        .clone()
}

pub fn smtp(port: u16, more: &str) -> Arc<dyn Provider> {
    let settings =
        format!("providers = ['smtp']\nsmtp = {{ host = '127.0.0.1', port = {port}, {more} }}");
    provider(Channel::Email, "http://127.0.0.1:1", &settings)
}

pub fn delivery(to: Result<Address, InvalidAddress>) -> Delivery {
    let content =
        Content {
            subject: Some("🔔".into()), body: Some("Grüße".into()), ..Content::default()
        };
    let (id, tenant) = (MessageId(Default::default()), "default".to_owned());
    Delivery {
        id,
        tenant,
        to: to.unwrap(),
        content,
        traceparent: None,
        at: Time(0),
        secrets: Vec::new(),
        from: catalog_with(&[]).settings.email.from,
        unsubscribe: None,
        credential: None,
    }
}

pub fn class(reply: &Reply) -> String {
    format!("{reply:?}").split(['(', ' ']).next().unwrap().to_owned()
}

#[tokio::test]
async fn ses_is_called_once_whatever_it_answers_and_its_errors_are_told_apart() {
    let ses = Receiver::start().await;
    let provider = provider(Channel::Email, &ses.url, "");
    let unverified =
        "Email address is not verified. The following identities failed the check in region X:";
    for (calls, (status, code, message, expected)) in (1..).zip([
        (200, "", String::new(), "Accepted"),
        (500, "InternalFailure", String::new(), "Unknown"),
        (503, "ServiceUnavailable", String::new(), "Unknown"),
        (429, "TooManyRequestsException", String::new(), "Throttled"),
        (
            429,
            "TooManyRequestsException",
            "Daily message quota exceeded".to_owned(),
            "AccountBlocked",
        ),
        (400, "BadRequestException", String::new(), "Rejected"),
        (400, "SendingPausedException", String::new(), "AccountBlocked"),
        (403, "AccessDeniedException", String::new(), "AccountBlocked"),
        (400, "MessageRejected", format!("{unverified} Shop <shop@example.com>"), "AccountBlocked"),
        (400, "MessageRejected", format!("{unverified} workshop@example.com"), "Rejected"),
    ]) {
        let body = json!({"MessageId": "m-1", "message": message}).to_string();
        ses.will_reply(status, &[("x-amzn-errortype", code)], &body);
        let reply = provider.send(&delivery(Address::email("a@example.com"))).await;
        assert_eq!((class(&reply).as_str(), ses.count()), (expected, calls), "{reply:?}");
    }
    let request: Value = serde_json::from_str(&ses.calls()[0].body).unwrap();
    assert_eq!(request["Content"]["Simple"]["Subject"], json!({"Data": "🔔", "Charset": "UTF-8"}));
    assert_eq!(
        request["Content"]["Simple"]["Body"],
        json!({"Text": {"Data": "Grüße", "Charset": "UTF-8"}})
    );
}

#[tokio::test]
async fn sns_is_called_once_whatever_it_answers_and_its_errors_are_told_apart() {
    let sns = Receiver::start().await;
    let provider = provider(Channel::Sms, &sns.url, "");
    let cases = [
        (500, "InternalError", "Unknown"),
        (400, "Throttling", "Throttled"),
        (400, "InvalidParameter", "Rejected"),
    ];
    for (calls, (status, code, expected)) in (1..).zip(cases) {
        sns.will_reply(
            status,
            &[],
            &format!("<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>"),
        );
        let reply = provider.send(&delivery(Address::phone("+15550001111"))).await;
        assert_eq!((class(&reply).as_str(), sns.count()), (expected, calls), "{reply:?}");
    }
}

#[tokio::test]
async fn push_names_the_endpoint_and_a_disabled_one_is_gone() {
    let sns = Receiver::start().await;
    let (push, delivery) = (provider(Channel::Push, &sns.url, ""), delivery(Address::any(DEVICE)));
    sns.will_reply(
        400,
        &[],
        "<ErrorResponse><Error><Code>EndpointDisabled</Code></Error></ErrorResponse>",
    );
    assert_eq!(class(&push.send(&delivery).await), "Gone");
    let form = reqwest::Url::parse(&format!("form:?{}", sns.calls()[0].body)).unwrap();
    let form: Value = form.query_pairs().map(|(name, value)| (name, value.into_owned())).collect();
    let inner = |json: &Value| serde_json::from_str::<Value>(json.as_str().unwrap()).unwrap();
    assert_eq!(form["TargetArn"], DEVICE);
    assert_eq!(
        inner(&inner(&form["Message"])["APNS"])["aps"]["alert"],
        json!({"title": "🔔", "body": "Grüße"})
    );
}

const DEVICE: &str = "arn:aws:sns:eu-west-1:123456789012:endpoint/GCM/shop/1";

/// Every provider, with its service on `port`, and something for it to send.
fn every_provider(port: u16) -> Vec<(Arc<dyn Provider>, Delivery)> {
    let url = format!("http://127.0.0.1:{port}/");
    let of = |channel, to: &str| (provider(channel, &url, ""), delivery(Address::any(to)));
    vec![
        of(Channel::Email, "a@example.com"),
        of(Channel::Sms, "+15550001111"),
        of(Channel::Push, DEVICE),
        of(Channel::Webhook, &url),
        of(Channel::Slack, &url),
        (smtp(port, "tls = 'none'"), delivery(Address::email("a@example.com"))),
    ]
}

/// Serves HTTP or SMTP. Once it has the whole message
/// it counts it, and then answers with `replies`, one for each protocol.
async fn serve(
    listener: tokio::net::TcpListener,
    is_smtp: bool,
    replies: [&str; 2],
    taken: &mut usize,
) {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    loop {
        let (mut stream, mut heard) = (listener.accept().await.unwrap().0, String::new());
        let mut say = if is_smtp { "220 ready\r\n" } else { "" };
        loop {
            let mut part = [0; 8192];
            let _ = stream.write_all(say.as_bytes()).await;
            let Ok(length @ 1..) = stream.read(&mut part).await else { break };
            heard += &String::from_utf8_lossy(&part[..length]);
            let is_whole = if is_smtp {
                heard.ends_with("\r\n.\r\n")
            } else {
                heard.split_once("\r\n\r\n").is_some_and(|(_, body)| !body.is_empty())
            };
            if is_whole {
                *taken += 1;
                let _ = stream.write_all(replies[usize::from(is_smtp)].as_bytes()).await;
                break;
            }
            say = match heard.split_once("DATA\r\n") {
                None if is_smtp => "250 ok\r\n",
                Some((_, "")) => "354 go on\r\n",
                _ => "",
            };
        }
    }
}

#[tokio::test]
async fn every_provider_hands_over_once_and_claims_only_what_it_knows() {
    let accepted = "<PublishResponse><PublishResult/></PublishResponse>";
    for index in 0..every_provider(1).len() {
        let body = if index == 0 { "{}" } else { accepted };
        let ok = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let busy = "HTTP/1.1 429 Slow\r\ncontent-length: 0\r\n\r\n";
        for (replies, expected) in [
            ([&ok, "250 queued\r\n"], &["Accepted"][..]),
            ([busy, "451 later\r\n"], &["Failed", "Throttled"]),
            (["", ""], &["Unknown"]),
        ] {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let (provider, delivery) =
                every_provider(listener.local_addr().unwrap().port()).remove(index);
            let mut taken = 0;
            let reply = tokio::select! {
                reply = provider.send(&delivery) => reply,
                () = serve(listener, provider.name() == "smtp", replies, &mut taken) => unreachable!(),
            };
            assert!(
                taken == 1 && expected.contains(&&*class(&reply)),
                "{}: {taken} calls, {reply:?}",
                provider.name()
            );
        }
    }
}

#[tokio::test]
async fn for_every_provider_a_connection_that_is_refused_leaves_no_doubt() {
    // Bound, so that nobody else has the port, and not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    for (provider, delivery) in every_provider(socket.local_addr().unwrap().port()) {
        assert_eq!(class(&provider.send(&delivery).await), "Failed", "{}", provider.name());
    }
}

#[tokio::test(start_paused = true)]
async fn email_fails_over_to_the_next_provider() {
    use crate::{
        support::email,
        world::{Fault, World, record},
    };
    let settings = SETTINGS
        .replace("[retry]", "providers = ['smtp', 'ses']\nsmtp = { host = 'mail.example.com', secret = 'login' }\n[retry]");
    let world = World::new(0, catalog_with(&[file("tocsin.toml", &settings)]));
    world.script(Fault::Denied, 9, |call| call.operation == "smtp");
    // Only SMTP is given the credential.
    world.state().behaviour = Box::new(|delivery| {
        assert!(delivery.credential.is_none());
        Reply::Accepted(None)
    });
    world.consume(&[record("r", email("e", "a@example.com"))]).await;
    world.run(SECOND * 15).await;
    let client = world.client().await;
    assert_eq!(client.attempts(&client.message("e").await).await, ["failed", "sent"]);
    assert_eq!(world.delivered(), ["a@example.com"]);
    assert_eq!(world.state().credentials, [("smtp".into(), "https://example.com/login".into())]);
}

#[tokio::test]
async fn each_entry_of_a_batch_reply_is_checked() {
    let sns = Receiver::start().await;
    let reply = "<PublishBatchResponse><PublishBatchResult>\
                 <Failed><member><Id>0</Id><Code>InternalError</Code><SenderFault>false</SenderFault></member></Failed>\
                 <Successful><member><Id>1</Id></member></Successful>\
                 </PublishBatchResult></PublishBatchResponse>";
    sns.will_reply(200, &[], reply);
    let outcome =
        Outcome { id: "1".into(), at: Time(0), kind: "k".into(), tenant: None, body: "{}".into() };
    let topic = SnsTopic::new(&config(&sns.url), "arn".to_owned());
    assert_eq!(
        topic.publish(&[outcome.clone(), outcome.clone(), outcome]).await,
        [false, true, false]
    );
}
