//! What a provider reports about a message after it has accepted it.

use crate::{id::MessageId, preferences::SuppressionCause};

pub struct Feedback {
    pub message: Option<MessageId>,
    /// `bounce`, `complaint`, `delivery` and so on.
    pub kind: String,
    pub detail: String,
    /// The email did not arrive, and will not.
    pub is_failure: bool,
    /// The addresses not to send to again, and why.
    pub suppress: Option<(SuppressionCause, Vec<String>)>,
}
