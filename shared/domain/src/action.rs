//! An action: something that an operator asked for, with the key that asked. It is written before
//! the change that it describes, and nothing rewrites or purges it.

use serde::{Deserialize, Serialize};

use crate::{address::Address, text::shorten, time::Time};

/// Stands for the key when an operator used AWS credentials alone. CloudTrail says whose.
pub const BY_AWS: &str = "aws-credentials";

#[derive(Serialize, Deserialize)]
pub struct Action {
    pub id: u64,
    pub at: Time,
    /// A key's id.
    pub by: String,
    pub key_name: Option<String>,
    /// The tenant that it concerns. `None` for all of them.
    pub tenant: Option<String>,
    pub name: String,
    /// Never an address: erasing a person could not take it out again.
    pub detail: String,
}

impl Action {
    pub fn new(at: Time, by: &str, tenant: Option<&str>, name: &str, detail: &str) -> Self {
        Action {
            id: fastrand::u64(..),
            at,
            by: by.to_owned(),
            key_name: None,
            tenant: tenant.map(str::to_owned),
            name: name.to_owned(),
            detail: shorten(detail, 1000),
        }
    }
}

/// How an action's detail names a recipient.
pub fn recipient_in_words(id: &str) -> String {
    match Address::any(id) {
        Ok(_) => "a recipient who goes by an address".to_owned(),
        Err(_) => format!("recipient `{id}`"),
    }
}
