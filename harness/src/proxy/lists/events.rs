//! The events of a watch: where each ends, and which one ends a streaming list.

use http::HeaderMap;
use memchr::memmem;
use serde_json::Value;

use crate::proxy::wire::{
    Format, Inflater,
    protobuf::{METADATA, Message, meta},
};

/// The annotation on the bookmark that follows the last initial event.
const END_MARK: &str = "k8s.io/initial-events-end";

/// Bookmarks and errors are small, so no more of an event is kept.
const KEPT_OF_AN_EVENT: usize = 32 << 10;

/// Tracks where the events of an uncompressed watch end.
#[derive(Debug)]
pub enum Boundaries {
    /// JSON: an event is a line.
    Lines { inside: bool },
    /// Protobuf: four bytes of length come first. `left` counts what is to come of the length, then of the event.
    Frames { length_bytes: u8, left: usize },
}

impl Boundaries {
    /// `None` for a format whose events cannot be told apart.
    pub fn new(format: Format) -> Option<Self> {
        match format {
            Format::Json => Some(Self::Lines { inside: false }),
            Format::Protobuf => Some(Self::Frames { length_bytes: 0, left: 0 }),
            Format::Yaml | Format::Other => None,
        }
    }

    /// Whether all that has passed is whole events.
    pub fn between_events(&self) -> bool {
        matches!(self, Self::Lines { inside: false } | Self::Frames { length_bytes: 0, .. })
    }

    /// Passes `bytes` up to the end of an event, or all of them. Returns how many.
    pub fn advance(&mut self, bytes: &[u8]) -> usize {
        match self {
            Self::Lines { .. } if bytes.is_empty() => 0,
            Self::Lines { inside } => {
                let end = memchr::memchr(b'\n', bytes);
                *inside = end.is_none();
                end.map_or(bytes.len(), |end| end + 1)
            }
            Self::Frames { length_bytes, left } => {
                let of_length = bytes.len().min(usize::from(4 - *length_bytes));
                *left = bytes[..of_length].iter().fold(*left, |length, byte| length << 8 | usize::from(*byte));
                *length_bytes += of_length as u8;
                let of_event = (bytes.len() - of_length).min(*left);
                *left -= of_event;
                if *length_bytes == 4 && *left == 0 {
                    *length_bytes = 0;
                }
                of_length + of_event
            }
        }
    }
}

/// How the initial events of a streaming list ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitialEventsEnd {
    /// With the resourceVersion of the list.
    Bookmark(Option<u64>),
    /// The server cannot stream lists.
    Declined,
}

/// Reads a streaming list up to the end of its initial events.
pub struct InitialEvents {
    inflater: Inflater,
    format: Format,
    boundaries: Boundaries,
    event: Vec<u8>,
}

impl InitialEvents {
    /// For the body that goes with `headers`, if its format can be read.
    pub fn new(headers: &HeaderMap) -> Option<Self> {
        let format = Format::of(headers);
        Some(Self { inflater: Inflater::new(headers), format, boundaries: Boundaries::new(format)?, event: Vec::new() })
    }

    /// Takes the next piece of the body, and says whether the list ended in it.
    pub fn feed(&mut self, chunk: &[u8]) -> Option<InitialEventsEnd> {
        let mut end = None;
        self.inflater.feed(chunk, |mut plain| {
            while end.is_none() && !plain.is_empty() {
                let (part, rest) = plain.split_at(self.boundaries.advance(plain));
                plain = rest;
                self.event.extend_from_slice(&part[..part.len().min(KEPT_OF_AN_EVENT - self.event.len())]);
                if self.boundaries.between_events() {
                    end = end_in(self.format, &self.event);
                    self.event.clear();
                }
            }
        });
        end
    }
}

fn end_in(format: Format, event: &[u8]) -> Option<InitialEventsEnd> {
    let has_type = |wanted: &str| match format {
        Format::Protobuf => Message(event.get(4..).unwrap_or_default()).text(1) == wanted,
        _ => serde_json::from_slice::<Value>(event).is_ok_and(|event| event["type"] == wanted),
    };
    let mentions = |text: &str| memmem::find(event, text.as_bytes()).is_some();
    if mentions(END_MARK) && has_type("BOOKMARK") {
        Some(InitialEventsEnd::Bookmark(version_in(format, event)))
    } else {
        // That is the feature which etcd 3.4 lacks.
        (mentions("RequestWatchProgress") && has_type("ERROR")).then_some(InitialEventsEnd::Declined)
    }
}

fn version_in(format: Format, event: &[u8]) -> Option<u64> {
    if format == Format::Protobuf {
        let object = Message::unwrap_envelope(Message(event.get(4..)?).child(2).child(1).0)?;
        return object.child(METADATA).text(meta::RESOURCE_VERSION).parse().ok();
    }
    serde_json::from_slice::<Value>(event).ok()?["object"]["metadata"]["resourceVersion"].as_str()?.parse().ok()
}

/// Whether the message of a 422 says that this server has streaming lists switched off, or is too old for them.
pub fn declines_streaming(message: &str) -> bool {
    message.contains("is forbidden for watch")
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

    fn event(format: Format, kind: &str, text: &str) -> Vec<u8> {
        if format == Format::Json {
            return format!("{}\n", json!({"type": kind, "object": {"text": text}})).into_bytes();
        }
        let event = Builder::default().bytes(1, kind).bytes(2, text).0;
        [&(event.len() as u32).to_be_bytes()[..], &event].concat()
    }

    fn formats() -> impl Strategy<Value = Format> {
        prop_oneof![Just(Format::Json), Just(Format::Protobuf)]
    }

    #[test]
    fn a_bookmark_has_its_version_in_both_formats() {
        assert_eq!(version_in(Format::Json, br#"{"object": {"metadata": {"resourceVersion": "7"}}}"#), Some(7));
        let new = Builder::default;
        let object = new().bytes(METADATA, new().bytes(meta::RESOURCE_VERSION, "7")).envelope("v1", "Pod");
        let event = Builder(vec![0; 4]).bytes(1, "BOOKMARK").bytes(2, new().bytes(1, object));
        assert_eq!(version_in(Format::Protobuf, &event.0), Some(7));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_boundary_is_found(format in formats(), texts in vec("[a\n]{0,300}", 1..5), piece in 1..50_usize) {
            let events: Vec<_> = texts.iter().map(|text| event(format, "ADDED", text)).collect();
            let mut boundaries = Boundaries::new(format).unwrap();
            let (mut lengths, mut length) = (Vec::new(), 0);
            for mut chunk in events.concat().chunks(piece) {
                while !chunk.is_empty() {
                    length += chunk.split_off(..boundaries.advance(chunk)).unwrap().len();
                    if boundaries.between_events() {
                        lengths.push(std::mem::take(&mut length));
                    }
                }
            }
            prop_assert_eq!(lengths, events.iter().map(Vec::len).collect::<Vec<_>>());
        }

        #[test]
        fn only_the_marked_bookmark_or_a_refusal_ends_a_list(format in formats(), gzip: bool, piece in 1..50_usize) {
            let decoys = [("ADDED", END_MARK), ("ADDED", "RequestWatchProgress"), ("BOOKMARK", ""), ("ERROR", "old")];
            let decoys = decoys.map(|(kind, text)| event(format, kind, text)).concat();
            for (last, expected) in [
                (Vec::new(), None),
                (event(format, "BOOKMARK", END_MARK), Some(InitialEventsEnd::Bookmark(None))),
                (event(format, "ERROR", "RequestWatchProgress is disabled"), Some(InitialEventsEnd::Declined)),
            ] {
                let (headers, body) = encoded(format, gzip, &[&decoys[..], &last].concat());
                let mut events = InitialEvents::new(&headers).unwrap();
                prop_assert_eq!(body.chunks(piece).find_map(|chunk| events.feed(chunk)), expected);
            }
        }
    }
}
