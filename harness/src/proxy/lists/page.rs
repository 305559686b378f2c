//! Finds the `continue` token and the resourceVersion in a page of a list.

use http::HeaderMap;
use serde_json::Value;

use super::token::page_token;
use crate::history::PageToken;
use crate::proxy::wire::{
    Format, Inflater,
    protobuf::{self, Message},
};

/// A list's metadata is a version, a token and a count.
const LARGEST_METADATA: usize = 64 << 10;

/// Fields of `ListMeta`.
const RESOURCE_VERSION: u64 = 2;
const CONTINUE: u64 = 3;

/// Reads a page until it has passed the list's metadata.
pub struct PageScanner {
    inflater: Inflater,
    search: Search,
}

enum Search {
    Json(JsonSearch),
    /// The start of the body: the metadata comes before the items.
    Protobuf(Vec<u8>),
    Found {
        next: Option<PageToken>,
        version: Option<u64>,
    },
    Unreadable,
}

impl PageScanner {
    /// For the body that goes with `headers`.
    pub fn new(headers: &HeaderMap) -> Self {
        let search = match Format::of(headers) {
            Format::Json => Search::Json(JsonSearch::default()),
            Format::Protobuf => Search::Protobuf(Vec::new()),
            Format::Yaml | Format::Other => Search::Unreadable,
        };
        Self { inflater: Inflater::new(headers), search }
    }

    /// Takes the next piece of the body.
    pub fn feed(&mut self, chunk: &[u8]) {
        if matches!(self.search, Search::Json(_) | Search::Protobuf(_)) {
            self.inflater.feed(chunk, |plain| self.search.feed(plain));
        }
    }

    /// The list's resourceVersion, once that has passed.
    pub fn version(&self) -> Option<u64> {
        if let Search::Found { version, .. } = self.search { version } else { None }
    }

    /// After the last piece: the token of the next page, if there is one. `Err` if the body does not tell.
    pub fn next_page(&self) -> Result<Option<PageToken>, Unreadable> {
        match &self.search {
            Search::Found { next, .. } => Ok(*next),
            Search::Json(search) if search.closed => Ok(None),
            _ => Err(Unreadable),
        }
    }
}

/// The body is no list in JSON or protobuf.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the body is no list in JSON or protobuf")]
pub struct Unreadable;

impl Search {
    fn feed(&mut self, plain: &[u8]) {
        match self {
            Self::Json(search) => {
                if let Some(metadata) = search.feed(plain) {
                    let metadata = serde_json::from_slice::<Value>(metadata);
                    *self = metadata.map_or(Self::Unreadable, |metadata| Self::Found {
                        next: metadata["continue"].as_str().and_then(page_token),
                        version: metadata["resourceVersion"].as_str().and_then(|version| version.parse().ok()),
                    });
                }
            }
            Self::Protobuf(start) => {
                start.extend_from_slice(&plain[..plain.len().min(LARGEST_METADATA - start.len())]);
                let list = start.strip_prefix(protobuf::MAGIC);
                let list = list.and_then(|envelope| protobuf::start_of_field(envelope, protobuf::RAW));
                if let Some(metadata) = list.and_then(|list| Message(list).all(protobuf::METADATA).next()) {
                    *self = Self::Found {
                        next: page_token(metadata.text(CONTINUE)),
                        version: metadata.text(RESOURCE_VERSION).parse().ok(),
                    };
                } else if start.len() == LARGEST_METADATA {
                    *self = Self::Unreadable;
                }
            }
            Self::Found { .. } | Self::Unreadable => {}
        }
    }
}

/// Looks for the outermost object's `metadata`, which a list of custom resources has after its items.
#[derive(Default)]
struct JsonSearch {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the last string in the outermost object, with its closing quote.
    key: Vec<u8>,
    metadata: Option<Vec<u8>>,
    closed: bool,
}

impl JsonSearch {
    const KEY: &[u8] = b"metadata\"";

    /// The text of the metadata, once it is whole.
    fn feed(&mut self, mut text: &[u8]) -> Option<&[u8]> {
        while !text.is_empty() {
            let (token, rest) = text.split_at(self.advance(text));
            text = rest;
            if let Some(metadata) = &mut self.metadata {
                metadata.extend_from_slice(token);
                if self.depth == 1 || metadata.len() > LARGEST_METADATA {
                    return self.metadata.as_deref();
                }
            }
        }
        None
    }

    /// Passes one byte, or a run of them inside a string. Returns how many.
    fn advance(&mut self, text: &[u8]) -> usize {
        if std::mem::take(&mut self.escaped) {
            return 1;
        }
        if self.in_string {
            let length = memchr::memchr2(b'"', b'\\', text).map_or(text.len(), |stop| stop + 1);
            self.escaped = text[length - 1] == b'\\';
            self.in_string = text[length - 1] != b'"';
            if self.depth == 1 {
                self.key.extend_from_slice(&text[..length.min(Self::KEY.len() - self.key.len())]);
            }
            return length;
        }
        match text[0] {
            b'"' => {
                self.in_string = true;
                if self.depth == 1 {
                    self.key.clear();
                }
            }
            opening @ (b'{' | b'[') => {
                if self.depth == 1 && opening == b'{' && self.key == Self::KEY {
                    self.metadata = Some(Vec::new());
                }
                self.depth += 1;
            }
            b'}' | b']' => {
                self.closed = self.depth == 1;
                self.depth = self.depth.saturating_sub(1);
            }
            _ => {}
        }
        1
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};
    use serde_json::json;

    use super::*;
    use crate::{
        proxy::wire::{encoded, protobuf::Builder},
        testing::seeded,
    };

    fn scan(format: Format, gzip: bool, body: &[u8], piece: usize) -> Result<Option<PageToken>, Unreadable> {
        let (headers, body) = encoded(format, gzip, body);
        let mut scanner = PageScanner::new(&headers);
        body.chunks(piece).for_each(|chunk| scanner.feed(chunk));
        scanner.next_page()
    }

    #[test]
    fn a_list_without_metadata_is_the_last_page_and_half_a_list_tells_nothing() {
        assert_eq!(scan(Format::Json, false, br#"{"items":[],"metadata":null}"#, 3), Ok(None));
        assert_eq!(scan(Format::Json, false, br#"{"items":[{"metadata":{}}"#, 3), Err(Unreadable));
        assert_eq!(scan(Format::Protobuf, false, b"<html>", 3), Err(Unreadable));
    }

    #[test]
    fn a_token_is_found_behind_megabytes_of_compressed_items() {
        let list = json!({"items": vec!["x".repeat(1000); 3000], "metadata": {"continue": "next"}});
        assert_eq!(scan(Format::Json, true, list.to_string().as_bytes(), 16 << 10), Ok(page_token("next")));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn json_gives_the_lists_own_token_however_it_is_split(
            texts in vec(r#"(metadata|continue|[\\"{}\[\]:,é]){0,6}"#, 0..4),
            token in r#"[a-z"\\}]{0,9}"#,
            (metadata_last, pretty, gzip) in any::<(bool, bool, bool)>(),
            piece in 1..80_usize,
        ) {
            let items: Vec<_> = texts.iter().map(|text| json!({"metadata": {"continue": "no"}, text: text})).collect();
            let metadata = json!({"continue": token, "resourceVersion": "7"});
            let list = if metadata_last {
                json!({"kind": "metadata", "items": items, "metadata2": {"continue": "no"}, "metadata": metadata})
            } else {
                json!({"kind": "Table", "metadata": metadata, "rows": items})
            };
            let body = if pretty { format!("{list:#}") } else { list.to_string() };
            prop_assert_eq!(scan(Format::Json, gzip, body.as_bytes(), piece), Ok(page_token(&token)));
        }

        #[test]
        fn protobuf_gives_its_token_however_it_is_split(token in "[a-z]{0,200}", gzip: bool, piece in 1..80_usize) {
            let metadata = Builder::default().bytes(2, "7").bytes(CONTINUE, &token);
            let body = Builder::default().bytes(1, metadata).bytes(2, [0; 500]).envelope("v1", "PodList");
            prop_assert_eq!(scan(Format::Protobuf, gzip, &body, piece), Ok(page_token(&token)));
        }

        #[test]
        fn noise_holds_no_token(body in vec(any::<u8>(), 0..60), json: bool, claims_gzip: bool) {
            let (headers, _) = encoded(if json { Format::Json } else { Format::Protobuf }, claims_gzip, b"");
            let mut scanner = PageScanner::new(&headers);
            scanner.feed(&body);
            prop_assert!(!matches!(scanner.next_page(), Ok(Some(_))));
        }
    }
}
