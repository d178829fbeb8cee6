use tocsin_domain::{content::Part, json::Json};

use super::{Expression, Template, TemplateError, TemplateScope, markdown};

const DATA: &str = r#"{
    "name": "O'Neil & Sons", "price": 19.90, "other": 19.9, "big": 12345678901234567890123,
    "none": null, "paid": true, "lines": "a\r\nb", "prices": [1.50, 2.00], "map": {"b": 1.0, "a": null}
}"#;

fn render(part: Part, source: &str) -> Result<String, TemplateError> {
    let scope = TemplateScope::default().with("data", Json::parse(DATA).unwrap());
    Template::new(part, source.to_owned()).render(&scope)
}

#[test]
fn values_are_escaped_once_for_where_they_land() {
    for (part, expected) in [
        (Part::Subject, "O'Neil & Sons"),
        (Part::Body, "O'Neil & Sons"),
        (Part::Html, "O&#x27;Neil &amp; Sons"),
        (Part::Json, "\"O'Neil & Sons\""),
    ] {
        assert_eq!(render(part, "{{ data.name }}").unwrap(), expected);
    }
}

#[test]
fn numbers_keep_their_digits_and_still_compare() {
    let source = "{{ data.price }} {{ data.other }} {{ data.big }} {{ data.prices|join('/') }} \
                  {{ data.price > 19 }} {% for p in data.prices %}{{ p }};{% endfor %}";
    assert_eq!(
        render(Part::Body, source).unwrap(),
        "19.90 19.9 12345678901234567890123 1.50/2.00 true 1.50;2.00;",
    );
    assert_eq!(
        render(Part::Json, "[{{ data.map }}, {{ data.price }}, {{ data.none|tojson }}]").unwrap(),
        r#"[{"b":1.0,"a":null}, 19.90, null]"#,
    );
}

#[test]
fn printing_a_missing_or_null_value_fails_and_names_it() {
    for (source, name) in [
        ("{{ data.absent }}", "data.absent"),
        ("{{ data.absent.deeper }}", "data.absent"),
        ("{{ data.absent|upper }}", "data.absent"),
        ("{{ data.absent|join(',') }}", "data.absent"),
        ("{{ data.none }}", "data.none"),
        ("{{ data.map.a }}", "data.map.a"),
        ("{{ 'Hi ' ~ data.none }}", "data.none"),
        ("{{ data.none|upper }}", "data.none"),
        ("{{ data.map }}", "data.map"),
    ] {
        for part in [Part::Body, Part::Html] {
            let problem = render(part, &format!("x {source}")).expect_err(source).problem;
            assert!(problem.contains(name), "{source}: {problem}");
        }
    }
}

#[test]
fn a_template_may_ask_about_a_missing_or_null_value() {
    let source = "{{ data.none|default('none') }} {{ data.absent|default('-') }}\
                  {% if data.absent or data.none %}!{% endif %}\
                  {% if data.none != none %}{{ data.none }}{% endif %}{{ '!' if data.absent }}";
    assert_eq!(render(Part::Body, source).unwrap(), "none -");
}

#[test]
fn line_breaks_in_a_subject_fold_to_a_space() {
    assert_eq!(render(Part::Subject, "{{ data.lines }} 🔔").unwrap(), "a b 🔔");
}

#[test]
fn blank_broken_and_endless_output_is_refused() {
    assert_eq!(render(Part::Body, " {{ '' }} ").unwrap_err().problem, "the result is blank");
    assert!(render(Part::Json, r#""{{ data.name }}""#).unwrap_err().problem.contains("not JSON"));
    let endless = "{% for a in range(9999) %}{{ 'x' * 99999 }}{% endfor %}";
    assert!(render(Part::Body, endless).unwrap_err().problem.contains("fuel"));
}

#[test]
fn a_number_written_as_a_string_compares_as_a_number() {
    let scope = TemplateScope::default()
        .with("data", Json::parse(r#"{"sum": "50.10", "zip": "100"}"#).unwrap());
    let holds = |source: &str| Expression::new(source.to_owned()).holds(&scope).unwrap();
    assert!(
        !holds("data.sum > 100")
            && holds("9 <= data.sum and data.zip == '100'")
            && holds("data.sum < data.zip")
    );
    let template = Template::new(
        Part::Html,
        "<b>{% if data.sum>=100 %}!{% endif %}{{ data.sum }}</b>".to_owned(),
    );
    assert_eq!(template.render(&scope).unwrap(), "<b>50.10</b>");
}

/// What `source` makes of `x`, a block that holds a value.
fn with_block(part: Part, source: &str) -> Result<String, TemplateError> {
    let source = format!("{{% set x %}} hi {{{{ data.name }}}}{{% endset %}}{source}");
    if part != Part::Markdown {
        return render(part, &source);
    }
    let scope = TemplateScope::default().with("data", Json::parse(DATA).unwrap());
    let marked = markdown::render(&Template::new(part, source), &scope);
    marked.map(|marked| marked.text)
}

#[test]
fn rendered_text_is_escaped_once_however_it_is_passed_on() {
    for (part, source, expected) in [
        (Part::Markdown, "{{ x|trim ~ '!' }}", "hi O'Neil & Sons!"),
        (Part::Slack, "{{ x|trim ~ '!' }}", "hi O'Neil &amp; Sons\u{200b}!"),
        (Part::Html, "{{ x|trim ~ '!' }}", "hi O&#x27;Neil &amp; Sons!"),
        (Part::Html, "{{ x|replace(' S', '<br>S'|safe)|lower }}", " hi o&#x27;neil &amp;<br>sons"),
        (Part::Body, "{{ x|title|truncate(8) }}", " Hi O..."),
    ] {
        assert_eq!(with_block(part, source).as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn a_filter_that_would_garble_rendered_text_fails() {
    let anywhere = ["x|title", "x|truncate(9)", "x|urlencode", "x|split|first", "[x, x]|join"];
    let outside_html = ["x|upper", "x|replace('0', '1')", "'%s'|format(x)"];
    for (parts, expressions) in [
        (&[Part::Html, Part::Markdown, Part::Slack][..], &anywhere[..]),
        (&[Part::Markdown, Part::Slack], &outside_html),
        (&[Part::Markdown], &["x[:5]", "x|reverse", "x|last"]),
    ] {
        for &part in parts {
            for expression in expressions {
                let problem = with_block(part, &format!("{{{{ {expression} }}}}"));
                assert!(
                    problem.expect_err(expression).problem.contains("already rendered"),
                    "{part:?}"
                );
            }
        }
    }
}

#[test]
fn a_guarded_filter_treats_values_as_it_does_anywhere() {
    let source = "{{ data.name|replace('n', '-', count=1)|title }} {{ '%.1f'|format(data.price) }}";
    assert_eq!(with_block(Part::Markdown, source), render(Part::Body, source));
    for (source, name) in [("{{ data.absent|title }}", "absent"), ("{{ data.none|title }}", "none")]
    {
        for part in [Part::Html, Part::Markdown, Part::Slack] {
            let problem = with_block(part, source).expect_err(source).problem;
            assert!(problem.contains(&format!("data.{name}")), "{part:?}: {problem}");
        }
    }
}
