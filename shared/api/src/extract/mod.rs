//! Reads requests: who is calling, and what they ask for.

mod auth;
mod list;
mod request;
mod session;

pub(crate) use auth::bearer;
pub use auth::{Admin, Caller, Operate, Publish, Read};
pub(crate) use list::{Listing, Paging};
pub use request::{Body, Id, Params, Text, arrival_of};
pub(crate) use request::{COMMON, query_pairs};
pub(crate) use session::{SESSION_COOKIE, find_session, session_secret};
