//! The `continue` tokens that lead from one page of a list to the next.

use std::hash::{DefaultHasher, Hasher};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::Deserialize;

use crate::history::PageToken;

/// The digest of a `continue` token. An empty one is none.
pub fn page_token(token: impl AsRef<str>) -> Option<PageToken> {
    let mut hasher = DefaultHasher::new();
    hasher.write(token.as_ref().as_bytes());
    (!token.as_ref().is_empty()).then(|| PageToken(hasher.finish() as u32))
}

/// The resourceVersion at which a token continues its list, if it has the apiserver's usual form.
pub fn continued_version(token: &str) -> Option<u64> {
    #[derive(Deserialize)]
    struct Token {
        rv: u64,
    }
    serde_json::from_slice::<Token>(&URL_SAFE_NO_PAD.decode(token).ok()?).ok().map(|token| token.rv)
}
