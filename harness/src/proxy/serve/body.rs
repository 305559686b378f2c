//! The body of a reply, as hyper takes it.

use bytes::Bytes;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};

use crate::proxy::wire::Payload;

/// The body that a client gets.
pub type ClientBody = UnsyncBoxBody<Bytes, h2::Error>;

/// A body that needs no relay.
pub fn whole(body: Payload) -> ClientBody {
    body.map_err(|_| h2::Reason::INTERNAL_ERROR.into()).boxed_unsync()
}
