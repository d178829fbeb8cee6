//! Changes to a published version that would break its publishers or its readers.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use tocsin_domain::text::fits;

use super::shape::Shape;
use crate::catalog::{Fault, File, Loaded};

/// What `new` breaks of what `old` published.
pub fn breaking_changes(old: &Loaded, new: &Loaded) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (was_at, was) in old.types() {
        let Some((at, now)) =
            new.types().find(|(at, _)| (&at.source, &at.name) == (&was.source, &was.name))
        else {
            if new.catalog.event_type(&was.source, &was.name).is_none()
                && !is_ignored(new, &was.source, &was.name)
            {
                let problem = format!(
                    "source `{}` no longer has this type, so its events would become dead letters; \
                     list it under `ignore` to retire it",
                    was.source,
                );
                faults.push(was_at.file.fault_at(&was.name, problem));
            }
            continue;
        };
        for (version, schema) in &was.schemas {
            let Some(current) = now.schemas.get(version) else {
                faults.push(
                    at.file.fault_at(
                        &now.name,
                        format!("version {version} was published, and is gone"),
                    ),
                );
                continue;
            };
            let mut comparison = Comparison::default();
            comparison.compare("data", &Shape::of(&schema.document), &Shape::of(&current.document));
            let file = File::read(&at.folder.join(format!("v{version}.schema.json")))
                .unwrap_or(at.file.clone());
            faults.extend(comparison.changes.into_iter().map(|(path, change)| {
                let field = format!("\"{}\"", path.rsplit('.').next().unwrap_or_default());
                file.fault_at(
                    &field,
                    format!(
                        "`{path}` {change} in the published version {version}; make a new version"
                    ),
                )
            }));
        }
    }
    faults
}

fn is_ignored(loaded: &Loaded, source: &str, kind: &str) -> bool {
    let source = loaded.catalog.settings.sources.get(source);
    source.is_some_and(|source| source.ignore.iter().any(|pattern| fits(pattern, kind)))
}

#[derive(Default)]
struct Comparison {
    changes: Vec<(String, String)>,
    seen: HashSet<(Vec<usize>, Vec<usize>)>,
}

impl Comparison {
    fn compare(&mut self, path: &str, old: &Shape, new: &Shape) {
        if !self.seen.insert((old.identity(), new.identity())) {
            return;
        }
        self.changes
            .extend(own_changes(old, new).into_iter().map(|change| (path.to_owned(), change)));

        let (was_required, is_required) = (old.words("required"), new.words("required"));
        let (had, has) = (old.fields(), new.fields());
        for name in had.union(&has) {
            let path = format!("{path}.{name}");
            let change = match (was_required.contains(name), is_required.contains(name)) {
                _ if !has.contains(name) => Some("is removed"),
                (false, true) => Some("becomes required"),
                (true, false) => Some("is no longer required"),
                _ => None,
            };
            self.changes.extend(change.map(|change| (path.clone(), change.to_owned())));
            if had.contains(name) && has.contains(name) {
                self.compare(&path, &old.field(name), &new.field(name));
            }
        }
        if let (Some(old), Some(new)) = (old.items(), new.items()) {
            self.compare(&format!("{path}[]"), &old, &new);
        }
    }
}

fn own_changes(old: &Shape, new: &Shape) -> Vec<String> {
    let mut changes = Vec::new();
    let (was, is) = (old.words("type"), new.words("type"));
    if was != is {
        let list = |kinds: BTreeSet<&str>| match kinds.is_empty() {
            true => "anything".to_owned(),
            false => kinds.into_iter().collect::<Vec<_>>().join(" or "),
        };
        changes.push(format!("changes from {} to {}", list(was), list(is)));
    }
    let choices = |shape: &Shape| -> BTreeSet<_> {
        let listed = shape.values("enum").filter_map(Value::as_array).flatten();
        listed.chain(shape.values("const")).map(Value::to_string).collect()
    };
    let (could_be, can_be) = (choices(old), choices(new));
    if !can_be.is_empty() && (could_be.is_empty() || !could_be.is_subset(&can_be)) {
        changes.push("allows fewer values".to_owned());
    }
    let is_closed =
        |shape: &Shape| shape.values("additionalProperties").any(|allowed| allowed == false);
    if is_closed(new) && !is_closed(old) {
        changes.push("no longer allows other fields".to_owned());
    }
    let lower = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
    let upper = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
    for keyword in
        lower.into_iter().chain(upper).chain(["pattern", "format", "multipleOf", "uniqueItems"])
    {
        let (was, is) = (old.values(keyword).next(), new.values(keyword).next());
        let is_tighter = match (was.and_then(Value::as_f64), is.and_then(Value::as_f64)) {
            (Some(was), Some(is)) if lower.contains(&keyword) => is > was,
            (Some(was), Some(is)) if upper.contains(&keyword) => is < was,
            _ => is.is_some() && is != was,
        };
        changes.extend(is_tighter.then(|| format!("gets a stricter `{keyword}`")));
    }
    changes
}
