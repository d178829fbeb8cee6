//! The shape of one version of an event type's data.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde::{Deserialize, Serialize};
use tocsin_domain::{json::Json, text::shorten};

/// A JSON Schema, compiled on first use. It never fetches a reference.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema {
    pub document: serde_json::Value,
    #[serde(skip)]
    compiled: OnceLock<Result<Validator, SchemaError>>,
}

/// The validator's own errors borrow and quote the data, so only their text is kept.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SchemaError {
    #[error("{0}")]
    Unusable(String),
    #[error("data: {0}")]
    Unreadable(String),
    /// The first few places where the data breaks the schema.
    #[error("{}", .0.join("; "))]
    Broken(Vec<String>),
}

impl Schema {
    pub fn new(document: serde_json::Value) -> Result<Self, SchemaError> {
        let schema = Schema { document, compiled: OnceLock::new() };
        schema.validator()?;
        Ok(schema)
    }

    /// Says where `data` breaks the schema, without quoting its values.
    pub fn check(&self, data: &Json) -> Result<(), SchemaError> {
        let data = serde_json::from_str(&data.to_string())
            .map_err(|error| SchemaError::Unreadable(error.to_string()))?;
        let validator = self.validator()?;
        if validator.is_valid(&data) {
            return Ok(());
        }
        let describe = |error: jsonschema::ValidationError| {
            format!("data{}: {}", error.instance_path(), shorten(&error.masked().to_string(), 200))
        };
        Err(SchemaError::Broken(validator.iter_errors(&data).take(5).map(describe).collect()))
    }

    fn validator(&self) -> Result<&Validator, SchemaError> {
        let compile = || {
            jsonschema::validator_for(&self.document)
                .map_err(|error| SchemaError::Unusable(error.to_string()))
        };
        self.compiled.get_or_init(compile).as_ref().map_err(Clone::clone)
    }
}
