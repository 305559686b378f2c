//! A say in each write, for a cluster in which not everything may be changed.

use futures::future::BoxFuture;
use http::Method;
use serde_json::Value;

use super::error::ApiError;

/// Sees every write of a client before it is sent.
pub trait Gate: Send + Sync {
    /// Decides what becomes of `write`. A refusal is [`ApiError::Barred`].
    fn vet<'a>(&'a self, write: Write<'a>) -> BoxFuture<'a, Result<Permit, ApiError>>;
}

/// A request that would change something.
pub struct Write<'a> {
    pub method: &'a Method,
    pub path: &'a str,
    pub content_type: &'a str,
    pub body: Vec<u8>,
}

/// What is to become of a write.
pub enum Permit {
    /// Send it, with this body.
    Send(Vec<u8>),
    /// Somebody else's object already is as the write would have it. This is it.
    Needless(Value),
}
