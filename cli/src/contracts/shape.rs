//! Reads the shape that a JSON Schema describes, and describes the shape of samples.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use tocsin_domain::text::suggestion;

/// One place in a schema: the subschemas that apply there, with references and combinators opened.
#[derive(Clone)]
pub(super) struct Shape<'a> {
    root: &'a Value,
    parts: Vec<&'a Value>,
}

impl<'a> Shape<'a> {
    pub fn of(root: &'a Value) -> Self {
        Shape::at(root, [root])
    }

    fn at(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut parts: Vec<&Value> = Vec::new();
        let mut open: Vec<_> = schemas.into_iter().collect();
        while let Some(schema) = open.pop() {
            if parts.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                continue;
            }
            parts.push(schema);
            open.extend(schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?)));
            open.extend(
                ["allOf", "anyOf", "oneOf"].iter().filter_map(|k| schema[k].as_array()).flatten(),
            );
            open.extend(["then", "else"].iter().filter_map(|keyword| schema.get(keyword)));
        }
        Shape { root, parts }
    }

    /// Tells this place from others, so that a schema that refers to itself is walked once.
    pub fn identity(&self) -> Vec<usize> {
        self.parts.iter().map(|part| std::ptr::from_ref(*part).addr()).collect()
    }

    pub fn fields(&self) -> BTreeSet<&'a str> {
        let listed = self.values("properties").filter_map(Value::as_object).flat_map(Map::keys);
        listed.map(String::as_str).chain(self.words("required")).collect()
    }

    pub fn field(&self, name: &str) -> Shape<'a> {
        Shape::at(self.root, self.values("properties").filter_map(|fields| fields.get(name)))
    }

    pub fn items(&self) -> Option<Shape<'a>> {
        Some(Shape::at(self.root, self.values("items"))).filter(|shape| !shape.parts.is_empty())
    }

    pub fn values(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// The strings under a keyword that holds one or a list of them.
    pub fn words(&self, keyword: &str) -> BTreeSet<&'a str> {
        let each =
            |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        self.values(keyword).flat_map(each).filter_map(Value::as_str).collect()
    }

    /// Whether it says that there may be fields besides those it lists.
    fn is_open(&self) -> bool {
        let kinds = self.words("type");
        let may_be_object = kinds.is_empty() || kinds.contains("object");
        self.values("patternProperties").next().is_some()
            || self.values("additionalProperties").any(|allowed| allowed != false)
            || (may_be_object && self.values("properties").next().is_none())
    }
}

/// If the schema has no place for the dotted `path`: a suggestion, perhaps empty.
pub(super) fn lacks(schema: &Value, path: &str) -> Option<String> {
    let mut shape = Shape::of(schema);
    for name in path.split('.') {
        let fields = shape.fields();
        if !fields.contains(name) {
            return (!shape.is_open()).then(|| suggestion(name, fields));
        }
        shape = shape.field(name);
    }
    None
}

/// A schema that all the samples fit. A field is required if every sample has it.
pub(super) fn infer(samples: &[&Value]) -> Value {
    let kind = |sample: &&Value| match sample {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let kinds: Vec<_> = samples.iter().map(kind).collect::<BTreeSet<_>>().into_iter().collect();
    let mut schema = match kinds[..] {
        // A null says nothing about what else the field can hold.
        [] | ["null"] => return json!({}),
        [kind] => json!({"type": kind}),
        _ => json!({"type": kinds}),
    };
    let objects: Vec<_> = samples.iter().filter_map(|sample| sample.as_object()).collect();
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    objects
        .iter()
        .copied()
        .flatten()
        .for_each(|(name, value)| fields.entry(name).or_default().push(value));
    if !fields.is_empty() {
        let always = fields.iter().filter(|(_, values)| values.len() == objects.len());
        schema["required"] = always.map(|(name, _)| name.as_str()).collect();
        schema["properties"] = fields.iter().map(|(name, values)| (*name, infer(values))).collect();
    }
    let items: Vec<_> = samples.iter().filter_map(|sample| sample.as_array()).flatten().collect();
    if !items.is_empty() {
        schema["items"] = infer(&items);
    }
    schema
}
