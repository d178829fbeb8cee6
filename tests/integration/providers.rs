//! SES, SNS and SQS through the real SDK, against a listener that answers as they would.

use aws_config::{Region, SdkConfig};
use aws_sdk_dynamodb::config::{Credentials, SharedCredentialsProvider};
use serde_json::{Value, json};
use tocsin_core::{
    catalog::Content,
    channel::{Delivery, Reply},
    clock::Time,
    id::MessageId,
    lambda::{self, SnsTopic, aws},
    outcome::Outcome,
    pipeline::Topic,
    recipient::Address,
};

use crate::support::{Receiver, catalog_with};

fn config(url: &str) -> SdkConfig {
    let credentials =
        SharedCredentialsProvider::new(Credentials::new("a", "b", None, None, "test"));
    (SdkConfig::builder().behavior_version(aws::behavior()).http_client(aws::http_client()))
        .region(Region::new("eu-west-1"))
        .credentials_provider(credentials)
        .retry_config(aws_config::retry::RetryConfig::standard())
        .endpoint_url(url)
        .build()
}

fn delivery(to: Result<Address, String>) -> Delivery {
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
    }
}

fn class(reply: &Reply) -> String {
    format!("{reply:?}").split(['(', ' ']).next().unwrap().to_owned()
}

#[tokio::test]
async fn ses_is_called_once_whatever_it_answers_and_its_errors_are_told_apart() {
    let ses = Receiver::start().await;
    let provider = lambda::providers(&config(&ses.url), &catalog_with(&[])).email;
    let unverified =
        "Email address is not verified. The following identities failed the check in region X:";
    for (calls, (status, code, message, expected)) in (1..).zip([
        (200, "", String::new(), "Accepted"),
        (500, "InternalFailure", String::new(), "Unknown"),
        (503, "ServiceUnavailable", String::new(), "Unknown"),
        (429, "TooManyRequestsException", String::new(), "Throttled"),
        (429, "TooManyRequestsException", "Daily message quota exceeded".to_owned(), "Unwilling"),
        (400, "BadRequestException", String::new(), "Rejected"),
        (400, "SendingPausedException", String::new(), "Unwilling"),
        (403, "AccessDeniedException", String::new(), "Unwilling"),
        (400, "MessageRejected", format!("{unverified} Shop <shop@example.com>"), "Unwilling"),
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
    let provider = lambda::providers(&config(&sns.url), &catalog_with(&[])).sms;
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
async fn a_connection_that_is_refused_leaves_no_doubt() {
    // Bound, so that nobody else has the port, and not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let providers = lambda::providers(&config(&url), &catalog_with(&[]));
    assert_eq!(
        class(&providers.email.send(&delivery(Address::email("a@example.com"))).await),
        "Failed"
    );
    assert_eq!(class(&providers.webhook.send(&delivery(Address::url(&url))).await), "Failed");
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
