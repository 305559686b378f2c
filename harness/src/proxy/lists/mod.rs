//! Follows lists and watches as they stream past, in constant memory.

mod events;
mod page;

use std::hash::{DefaultHasher, Hasher};

pub use events::{Boundaries, InitialEvents, InitialEventsEnd, declines_streaming};
pub use page::PageScanner;

use crate::history::PageToken;

/// The digest of a `continue` token. An empty one is none.
pub fn page_token(token: impl AsRef<str>) -> Option<PageToken> {
    let mut hasher = DefaultHasher::new();
    hasher.write(token.as_ref().as_bytes());
    (!token.as_ref().is_empty()).then(|| PageToken(hasher.finish() as u32))
}
