//! Email, by SMTP. Each send has a connection of its own, since a frozen function cannot keep one.

use std::{sync::OnceLock, time::Duration};

use async_trait::async_trait;
use lettre::{
    Message,
    message::{
        MultiPart, SinglePart,
        header::{HeaderName, HeaderValue},
    },
    transport::smtp::{
        Error,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, TlsParameters},
        extension::ClientId,
    },
};
use tocsin_domain::{
    provider::{Delivery, Provider, Reply, SmtpSettings, SmtpTls},
    secrets::SecretName,
    text::with_causes,
};

use crate::mail::unsubscribe_headers;

/// Until then nothing has been handed over, so a server that is slow leaves no doubt.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Smtp {
    settings: SmtpSettings,
    /// Kept, since making them reads all of the system's root certificates.
    tls_parameters: OnceLock<TlsParameters>,
}

#[async_trait]
impl Provider for Smtp {
    fn name(&self) -> &str {
        "smtp"
    }

    fn secret(&self) -> Option<&SecretName> {
        self.settings.secret.as_ref()
    }

    async fn send(&self, delivery: &Delivery) -> Reply {
        let mail = match mail(delivery) {
            Ok(mail) => mail,
            Err(error) => return Reply::Rejected(error.to_string()),
        };
        let mut connection =
            match tokio::time::timeout(CONNECT_TIMEOUT, self.connect(delivery)).await {
                Ok(Ok(connection)) => connection,
                Ok(Err(error)) if error.is_permanent() || error.is_client() => {
                    return Reply::AccountBlocked(with_causes(&error));
                }
                Ok(Err(error)) => return Reply::failed(with_causes(&error)),
                Err(_) => return Reply::failed("the server did not greet in time"),
            };
        let reply = match connection.send(mail.envelope(), &mail.formatted()).await {
            Ok(accepted) => Reply::Accepted(accepted.first_line().map(str::to_owned)),
            Err(error) => match error.status().map(u16::from) {
                Some(530 | 534 | 535) => Reply::AccountBlocked(error.to_string()),
                Some(500..) => Reply::Rejected(error.to_string()),
                Some(_) => Reply::failed(error.to_string()),
                None => Reply::Unknown(with_causes(&error)),
            },
        };
        let _ = tokio::time::timeout(Duration::from_millis(500), connection.quit()).await;
        reply
    }
}

impl Smtp {
    pub fn new(settings: SmtpSettings) -> Self {
        Smtp { settings, tls_parameters: OnceLock::new() }
    }

    fn tls_parameters(&self) -> Result<TlsParameters, Error> {
        if let Some(kept) = self.tls_parameters.get() {
            return Ok(kept.clone());
        }
        let made = TlsParameters::new(self.settings.host.clone())?;
        Ok(self.tls_parameters.get_or_init(|| made).clone())
    }

    async fn connect(&self, delivery: &Delivery) -> Result<AsyncSmtpConnection, Error> {
        let (hello, tls) = (ClientId::default(), || self.tls_parameters());
        let port = self.settings.port.unwrap_or(if self.settings.tls == SmtpTls::Implicit {
            465
        } else {
            587
        });
        let wrapped = (self.settings.tls == SmtpTls::Implicit).then(tls).transpose()?;
        let mut connection = AsyncSmtpConnection::connect_tokio1(
            (self.settings.host.as_str(), port),
            None,
            &hello,
            wrapped,
            None,
        )
        .await?;
        if self.settings.tls == SmtpTls::Starttls {
            connection.starttls(tls()?, &hello).await?;
        }
        if let Some(secret) = delivery.credential.as_deref() {
            let (user, password) = secret.trim().split_once(':').unwrap_or((secret, ""));
            connection
                .auth(DEFAULT_MECHANISMS, &Credentials::new(user.to_owned(), password.to_owned()))
                .await?;
        }
        Ok(connection)
    }
}

fn mail(delivery: &Delivery) -> Result<Message, Box<dyn std::error::Error>> {
    let (from, content) = (delivery.from.as_ref().ok_or("there is no sender")?, &delivery.content);
    let domain = from.address().rsplit('@').next().unwrap_or_default().to_owned();
    let mut mail =
        (Message::builder().from(from.as_written().parse()?).to(delivery.to.expose().parse()?))
            .subject(content.subject.clone().unwrap_or_default())
            // The same on every attempt, so that a mailbox can drop a repeat.
            .message_id(Some(format!("<{}@{domain}>", delivery.id)));
    for (name, value) in unsubscribe_headers(delivery) {
        mail = mail.raw_header(HeaderValue::new(HeaderName::new_from_ascii_str(name), value));
    }
    Ok(match (content.body.clone(), content.html.clone()) {
        (Some(text), Some(html)) => mail.multipart(MultiPart::alternative_plain_html(text, html)),
        (None, Some(html)) => mail.singlepart(SinglePart::html(html)),
        (text, None) => mail.singlepart(SinglePart::plain(text.unwrap_or_default())),
    }?)
}
