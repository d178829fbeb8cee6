//! Email through a real SMTP server: Debian's `aiosmtpd`, which files what it takes in a Maildir.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tocsin_domain::address::Address;

use crate::{
    providers::{class, delivery, smtp},
    support::write_certificate,
};

/// Reads a mail back with a parser that is not ours.
const PARSE: &str = "import email, email.policy, json, sys
mail = email.message_from_binary_file(open(sys.argv[1], 'rb'), policy=email.policy.default)
parts = {part.get_content_type(): part.get_content().strip() for part in mail.iter_parts()}
print(json.dumps({name: value.strip() for name, value in mail.items()} | parts))";

const PYTHON: &str = "/usr/bin/python3";

struct Server {
    port: u16,
    process: Child,
}

impl Server {
    fn start(folder: &Path, tls: &str) -> Server {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut process = Command::new(PYTHON)
            .args(["-c", include_str!("support/smtp_server.py"), &port.to_string(), tls])
            .current_dir(folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let said = BufReader::new(process.stdout.take().unwrap()).lines().next();
        assert_eq!(said.expect("the server starts").unwrap(), "listening");
        Server { port, process }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn mails(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder.join("mail/new")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn a_real_server_takes_a_whole_mail_and_nothing_goes_in_the_clear_by_default() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), "none");

    let mut mail = delivery(Address::email("a@example.com"));
    mail.content.body = Some("Grüße\n.\nafter a lone full stop".into());
    mail.content.html = Some("<p>Grüße</p>".into());
    mail.unsubscribe = Some(format!("https://tocsin.example/unsubscribe/{}", "x".repeat(150)));
    assert_eq!(class(&smtp(server.port, "").send(&mail).await), "AccountBlocked");
    assert_eq!(class(&smtp(server.port, "tls = 'none'").send(&mail).await), "Accepted");

    let files = mails(folder.path());
    let [file] = &files[..] else { panic!("{files:?}") };
    let parsed = Command::new(PYTHON).args(["-c", PARSE]).arg(file).output().unwrap();
    let parsed: Value = serde_json::from_slice(&parsed.stdout).unwrap();
    for (name, value) in [
        ("X-MailFrom", "shop@example.com"),
        ("X-RcptTo", "a@example.com"),
        ("Subject", "🔔"),
        ("List-Unsubscribe", &format!("<{}>", mail.unsubscribe.unwrap())),
        ("List-Unsubscribe-Post", "List-Unsubscribe=One-Click"),
        ("text/plain", "Grüße\n.\nafter a lone full stop"),
        ("text/html", "<p>Grüße</p>"),
    ] {
        assert_eq!(parsed[name], json!(value), "{name}");
    }
}

/// Roots are named by the environment, which a test cannot change. So this one makes a certificate,
/// sees it refused, and then runs itself again in a process that trusts it.
#[tokio::test]
async fn over_tls_a_mail_needs_a_trusted_certificate_and_the_right_login() {
    const FOLDER: &str = "TOCSIN_TEST_TRUSTED";
    let send = async |folder: &Path, tls: &str, login: Option<&str>| {
        let server = Server::start(folder, tls);
        let mut mail = delivery(Address::email("a@example.com"));
        mail.credential = login.map(|login| login.to_owned().into());
        smtp(server.port, &format!("tls = '{tls}'")).send(&mail).await
    };

    if let Some(folder) = std::env::var_os(FOLDER) {
        for tls in ["starttls", "implicit"] {
            for (login, expected) in [
                (None, "AccountBlocked"),
                (Some("shop:wrong"), "AccountBlocked"),
                (Some("shop:pass:word\n"), "Accepted"),
            ] {
                let reply = send(folder.as_ref(), tls, login).await;
                assert_eq!(class(&reply), expected, "{tls} {login:?}: {reply:?}");
            }
        }
        return;
    }

    let folder = tempfile::tempdir().unwrap();
    write_certificate(folder.path());
    for tls in ["starttls", "implicit"] {
        let reply = send(folder.path(), tls, Some("shop:pass:word")).await;
        assert!(format!("{reply:?}").contains("invalid peer certificate"), "{reply:?}");
    }
    assert_eq!(mails(folder.path()).len(), 0);

    let trusting = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(FOLDER, folder.path())
        .env("SSL_CERT_FILE", folder.path().join("cert.pem"))
        .output()
        .unwrap();
    assert!(trusting.status.success(), "{}", String::from_utf8_lossy(&trusting.stdout));
    assert_eq!(mails(folder.path()).len(), 2);
}
