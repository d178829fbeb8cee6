//! `tocsin test`, and the recipes that it plays.

use crate::support::{Receiver, catalog_dir, file, tocsin};

fn test(folder: &std::path::Path) -> (bool, String) {
    let output = tocsin(".".as_ref()).arg("test").arg(folder).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), said.replace(folder.to_str().unwrap(), ""))
}

#[test]
fn every_recipe_sends_what_its_scenario_says() {
    let (passed, said) = test("../recipes".as_ref());
    assert!(passed && said.contains("6 scenarios, 0 failed"), "{said}");
}

#[tokio::test]
async fn a_failure_shows_its_step_and_the_difference_and_no_webhook_is_called() {
    let receiver = Receiver::start().await;
    let publish =
        |kind, text| format!("{{ type = '{kind}', data = {{ to = 'a', text = '{text}' }} }}");
    let step = |events: &[String], expect: &str| {
        let recipient = format!("{{ email = 'a@example.com', webhookUrl = '{}' }}", receiver.url);
        format!(
            "[[step]]\nrecipients.a = {recipient}\npublish = [{}]\n{expect}\n",
            events.join(", ")
        )
    };
    let loose_first = "expect = [{ channel = 'email', to = 'a' }, { channel = 'email', to = 'a', text = 'x' }, { channel = 'webhook', to = 'a' }]";
    let good =
        step(&[publish("Email", "x"), publish("Email", "y"), publish("Webhook", "z")], loose_first);
    let wrong = step(&[publish("Both", "y")], "expect = [{ channel = 'sms', to = 'a' }]");
    let folder = catalog_dir(&[
        file("scenarios/good.toml", &format!("\u{feff}{}", good.replace('\n', "\r\n"))),
        file("scenarios/wrong.toml", &(good + &wrong)),
        file("scenarios/unchecked.toml", &step(&[], "")),
        file("scenarios/mistyped.toml", &step(&[publish("Emial", "")], "expect = []")),
    ]);
    let (passed, said) = test(folder.path());
    for line in [
        "ok      /scenarios/good.toml",
        "FAILED  /scenarios/mistyped.toml:1: the catalog has no type `Emial`; did you mean `Email`?",
        "FAILED  /scenarios/unchecked.toml:1: the last step needs an `expect`",
        "FAILED  /scenarios/wrong.toml:5: other messages were sent by 2029-01-01T12:00",
        r#"- expected { channel = "sms", to = "a" }"#,
        r#"+ sent     { channel = "email", to = "a", subject = "About event-4", text = "y" }"#,
        "sms to a is skipped: no_address",
        "4 scenarios, 3 failed.",
    ] {
        assert!(said.contains(line), "{line}\n{said}");
    }
    assert_eq!((passed, receiver.count()), (false, 0));
    assert!(!test(catalog_dir(&[]).path()).0, "a catalog with no scenario must not pass");
}
