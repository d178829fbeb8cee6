//! Carries JSON into the template engine and back without changing it.
//!
//! The engine computes with floats and spells null `None`. So reading a value leaves notes for
//! the length of one evaluation: how each number was written, and whether a null was touched.

use std::{cell::RefCell, collections::HashMap, fmt, sync::Arc};

use minijinja::{
    Error, ErrorKind, Value,
    value::{Enumerator, Object, ObjectRepr, ValueKind},
};
use tocsin_domain::json::Json;

use super::{Style, TemplateScope};

#[derive(Default)]
pub(super) struct Evaluation {
    /// By the bits of the float. The latest read wins, which is the value about to be printed.
    spellings: HashMap<u64, Arc<str>>,
    /// Paths that the source compares with `<` or `>`.
    compared: Arc<[String]>,
    /// Hand out a [`Tripwire`] for each null.
    tripwires: bool,
    style: Style,
    pub tokens: Vec<String>,
    pub last_null: Option<String>,
    pub tripped: Option<String>,
}

thread_local! {
    static EVALUATION: RefCell<Evaluation> = RefCell::default();
}

impl Evaluation {
    pub fn new(scope: &TemplateScope, compared: &Arc<[String]>) -> Self {
        Evaluation {
            compared: compared.clone(),
            style: scope.style.clone(),
            ..Evaluation::default()
        }
    }

    pub fn with_tripwires(self, tripwires: bool) -> Self {
        Evaluation { tripwires, ..self }
    }
}

pub(super) fn evaluating<T>(
    evaluation: Evaluation,
    evaluate: impl FnOnce() -> T,
) -> (T, Evaluation) {
    EVALUATION.set(evaluation);
    (evaluate(), EVALUATION.take())
}

pub(super) fn with_style<T>(read: impl FnOnce(&Style) -> T) -> T {
    EVALUATION.with_borrow(|evaluation| read(&evaluation.style))
}

/// Keeps a value for later, and returns its number.
pub(super) fn token_for(text: String) -> usize {
    EVALUATION.with_borrow_mut(|evaluation| {
        evaluation.tokens.push(text);
        evaluation.tokens.len() - 1
    })
}

pub(super) fn value_of(json: &Json, name: impl Fn() -> String + Copy) -> Value {
    match json {
        Json::Null => EVALUATION.with_borrow_mut(|evaluation| {
            let name = evaluation.last_null.insert(name());
            if evaluation.tripwires {
                Value::from_object(Tripwire(name.clone()))
            } else {
                ().into()
            }
        }),
        Json::Bool(value) => (*value).into(),
        // The engine ranks every string above every number, so "50" would exceed 100.
        Json::String(text) if is_compared(name) && text.parse::<serde_json::Number>().is_ok() => {
            number(text)
        }
        Json::String(text) => text.clone().into(),
        Json::Number(digits) => number(digits),
        Json::Array(_) | Json::Object(_) => {
            Value::from_object(Node { json: json.clone(), path: name() })
        }
    }
}

fn is_compared(name: impl Fn() -> String) -> bool {
    EVALUATION.with_borrow(|evaluation| {
        !evaluation.compared.is_empty() && evaluation.compared.contains(&name())
    })
}

fn number(digits: &Arc<str>) -> Value {
    if let Ok(integer) = digits.parse::<i64>() {
        return integer.into();
    }
    if let Ok(integer) = digits.parse::<i128>() {
        return integer.into();
    }
    let float: f64 = digits.parse().unwrap_or(f64::NAN);
    EVALUATION
        .with_borrow_mut(|evaluation| evaluation.spellings.insert(float.to_bits(), digits.clone()));
    float.into()
}

pub(super) fn json_of(value: &Value) -> Result<Json, Error> {
    if let Some(node) = value.downcast_object_ref::<Node>() {
        return Ok(node.json.clone());
    }
    Ok(match value.kind() {
        _ if is_absent(value) => Json::Null,
        ValueKind::Bool => Json::Bool(value.is_true()),
        ValueKind::Number => Json::Number(text_of(value)?.into()),
        ValueKind::Seq | ValueKind::Iterable => {
            Json::Array(value.try_iter()?.map(|item| json_of(&item)).collect::<Result<_, _>>()?)
        }
        ValueKind::Map => {
            let field = |key: Value| Ok((key.to_string(), json_of(&value.get_item(&key)?)?));
            Json::Object(Arc::new(value.try_iter()?.map(field).collect::<Result<_, Error>>()?))
        }
        _ => value.to_string().as_str().into(),
    })
}

/// A value as it appears in running text.
pub(super) fn text_of(value: &Value) -> Result<String, Error> {
    let refuse = |problem| Err(Error::new(ErrorKind::InvalidOperation, problem));
    match value.kind() {
        ValueKind::Undefined => Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => Err(null_printed()),
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::Number if !value.is_integer() => {
            let float = f64::try_from(value.clone())?;
            match EVALUATION
                .with_borrow(|evaluation| evaluation.spellings.get(&float.to_bits()).cloned())
            {
                Some(digits) => Ok(digits.to_string()),
                None if float.is_finite() => Ok(value.to_string()),
                None => refuse("this is not a finite number"),
            }
        }
        ValueKind::Seq | ValueKind::Iterable => refuse("a list cannot be printed; use `join`"),
        ValueKind::Map => refuse("an object cannot be printed; name one of its fields"),
        _ => Ok(value.to_string()),
    }
}

pub(super) fn null_printed() -> Error {
    let name = EVALUATION.with_borrow(|evaluation| evaluation.last_null.clone());
    let problem = name.map_or("the value is null".to_owned(), |name| format!("`{name}` is null"));
    Error::new(ErrorKind::InvalidOperation, problem)
}

pub(super) fn is_absent(value: &Value) -> bool {
    value.is_undefined() || value.is_none() || value.downcast_object_ref::<Tripwire>().is_some()
}

/// An array or object, converted only as far as it is read.
struct Node {
    json: Json,
    path: String,
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

impl Object for Node {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if matches!(self.json, Json::Array(_)) { ObjectRepr::Seq } else { ObjectRepr::Map }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match &self.json {
            Json::Array(items) => {
                Some(value_of(items.get(key.as_usize()?)?, || format!("{}[{key}]", self.path)))
            }
            object => Some(value_of(object.get(key.as_str()?)?, || format!("{}.{key}", self.path))),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &self.json {
            Json::Array(items) => Enumerator::Seq(items.len()),
            Json::Object(fields) => {
                Enumerator::Values(fields.keys().map(|key| key.as_str().into()).collect())
            }
            _ => Enumerator::Empty,
        }
    }
}

/// Stands in for a null, and reports being turned into text by an operator or a filter.
#[derive(Debug)]
struct Tripwire(String);

impl Object for Tripwire {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        EVALUATION.with_borrow_mut(|evaluation| evaluation.tripped = Some(self.0.clone()));
        write!(f, "{}", Value::from(()))
    }
}
