//! Faults in a catalog are found, and pointed at.

use tocsin::catalog;

use crate::support::{SETTINGS, catalog_dir, event_file, file, rule, usual_files};

fn faults(files: &[(String, String)]) -> Vec<String> {
    let dir = catalog_dir(files);
    let faults = catalog::load(dir.path(), None)
        .map_or_else(|faults| faults, |loaded| loaded.try_examples());
    let root = format!("{}/", dir.path().display());
    faults.iter().map(|fault| fault.to_string().replace(&root, "")).collect()
}

#[test]
fn each_fault_names_its_file_line_and_cause() {
    let usual = rule("rule", "'email'");
    let changed = |from, to| vec![event_file("Email", "", &usual.replace(from, to))];
    let settings = |from, to| vec![file("tocsin.toml", &SETTINGS.replace(from, to))];
    let cases = [
        changed("subject", "subjet"),
        changed("'email'", "'emial'"),
        changed("'data.to'", "'{{ data.to }}'"),
        changed("data.text }}", "data.text }"),
        changed("data.text", "text"),
        changed("data.text", "data.text | uper"),
        changed("data.text", "recipient.emial"),
        changed("subject", "json"),
        changed("'{{ data.text }}'", "{ file = 'absent.txt' }"),
        vec![event_file("Email", "", &usual.repeat(2))],
        vec![file("Email/event.toml", "type = 'Email'\nsource = 'shopp'")],
        vec![file("Again/event.toml", "type = 'Email'\nsource = 'shop'")],
        vec![file("Other/events.toml", "")],
        vec![file("Email/v1.schema.json", "{\n\"type\": }")],
        vec![file("Email/v1.schema.json", r#"{"$ref": "https://example.com/schema.json"}"#)],
        vec![file("Email/examples/a.json", r#"{"to": "c-1"}"#)],
        [
            changed("body = '{{ data.text }}'", "html = { file = 'a.html' }"),
            vec![file("Email/a.html", "<p>\n{% if %}")],
        ]
        .concat(),
        settings("\"1m\"", "\"1 fortnight\""),
        settings("127.0.0.0/8", "localhost"),
        settings("[retry]", "[retyr]"),
        settings("[retry]", "[env.staging.sources.shoq]\n[retry]"),
    ];
    let found: Vec<_> = cases.iter().map(|files| faults(files).join(" | ")).collect();
    insta::assert_snapshot!(found.join("\n"));
}

#[test]
fn faults_in_several_files_are_reported_together() {
    assert_eq!(faults(&[file("Email/event.toml", "type ="), file("Sms/event.toml", "")]).len(), 2);
}

#[test]
fn a_byte_order_mark_or_crlf_changes_nothing() {
    let mut files = usual_files();
    let rules = rule("rule", "'email'")
        .replace("'{{ data.text }}'", "'''\nÅ\nb'''\nhtml = { file = 'a.html' }");
    files.extend([
        event_file("Email", "", &rules),
        file("Email/a.html", "a\nb\n"),
        file("Email/v1.schema.json", "{\n}"),
    ]);
    let from_windows: Vec<_> = files
        .iter()
        .map(|(path, text)| file(path, &format!("\u{feff}{}", text.replace('\n', "\r\n"))))
        .collect();
    assert_eq!(
        crate::support::catalog_with(&from_windows).pack(),
        crate::support::catalog_with(&files).pack()
    );
}

#[test]
fn an_environment_overrides_addresses_and_sender() {
    let staging = "[env.staging.email]\nfrom = 'test@example.com'\n\
                   [env.staging.sources.shop]\ntopic = 'arn:aws:sns:eu-west-1:1:staging'";
    let dir = catalog_dir(&[file("tocsin.toml", &format!("{SETTINGS}{staging}"))]);
    let packed = catalog::load(dir.path(), Some("staging")).ok().unwrap().catalog.pack();
    let settings = tocsin_catalog::Catalog::unpack(&packed).unwrap().settings;
    assert_eq!(settings.email.from.unwrap().header(), "test@example.com");
    assert!(settings.sources["shop"].topic.as_ref().unwrap().arn().ends_with(":staging"));
    let faults = catalog::load(dir.path(), Some("stagin")).err().unwrap();
    assert!(faults[0].message.contains("did you mean `staging`?"));
}

#[test]
fn the_example_catalog_has_no_faults() {
    let loaded = catalog::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../catalog").as_ref(), None);
    let faults = loaded.map_or_else(|faults| faults, |loaded| loaded.try_examples());
    assert!(faults.is_empty(), "{}", faults[0]);
}
