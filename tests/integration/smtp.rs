//! Email through a real SMTP server: Debian's `aiosmtpd`, which files what it takes in a Maildir.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};

use serde_json::{Value, json};
use tocsin_core::recipient::Address;

use crate::{
    providers::{class, delivery, smtp},
    support::eventually,
};

/// Reads a mail back with a parser that is not ours.
const PARSE: &str = "import email, email.policy, json, sys
mail = email.message_from_binary_file(open(sys.argv[1], 'rb'), policy=email.policy.default)
parts = {part.get_content_type(): part.get_content().strip() for part in mail.iter_parts()}
print(json.dumps({name: value.strip() for name, value in mail.items()} | parts))";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[tokio::test]
async fn a_real_server_takes_a_whole_mail_and_nothing_goes_in_the_clear_by_default() {
    let folder = tempfile::tempdir().unwrap();
    let (maildir, python) = (folder.path().join("mail"), || Command::new("/usr/bin/python3"));
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = python();
    server.args([
        "-m",
        "aiosmtpd",
        "-n",
        "-l",
        &address.to_string(),
        "-c",
        "aiosmtpd.handlers.Mailbox",
    ]);
    let _server = Server(server.arg(&maildir).spawn().unwrap());
    eventually("the server listens", async || TcpStream::connect(address).is_ok()).await;

    let mut mail = delivery(Address::email("a@example.com"));
    mail.content.body = Some("Grüße\n.\nafter a lone full stop".into());
    mail.content.html = Some("<p>Grüße</p>".into());
    mail.unsubscribe = Some(format!("https://tocsin.example/unsubscribe/{}", "x".repeat(150)));
    assert_eq!(class(&smtp(address.port(), "").send(&mail).await), "Unwilling");
    assert_eq!(class(&smtp(address.port(), "tls = 'none'").send(&mail).await), "Accepted");

    let files: Vec<_> = fs::read_dir(maildir.join("new")).unwrap().collect();
    let [Ok(file)] = &files[..] else { panic!("{files:?}") };
    let parsed = python().args(["-c", PARSE]).arg(file.path()).output().unwrap();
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
