//! Reads why the server refused a request, in words that a history may keep.
//!
//! A message about a Secret that was sent may quote its data, in any encoding and at any length, so no search for
//! values is safe. Such a message is kept only if it is of a sort that the apiserver makes up without the data. Of any
//! other, the reason and the fields that it blames are kept.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use serde::Deserialize;

use super::wire::{
    self, Format,
    protobuf::{Message, status},
};
use crate::history::{Detail, Recorder, Request, Verb};

/// In characters.
const LONGEST_MESSAGE: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    reason: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    field: String,
}

impl Status {
    fn read(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let body = wire::plain(headers, body)?;
        match Format::of(headers) {
            Format::Json => serde_json::from_slice(&body).ok(),
            Format::Yaml => serde_saphyr::from_slice(&body).ok(),
            Format::Protobuf => Message::unwrap_envelope(&body).map(Self::from_protobuf),
            // An unknown path and an overloaded server are answered in plain text.
            Format::Other => Some(Self { message: str::from_utf8(&body).ok()?.into(), ..Self::default() }),
        }
    }

    fn from_protobuf(status: Message<'_>) -> Self {
        let causes = status.child(status::DETAILS).all(status::DETAILS_CAUSES).map(|cause| Cause {
            reason: cause.text(status::CAUSE_REASON).into(),
            field: cause.text(status::CAUSE_FIELD).into(),
        });
        Self {
            message: status.text(status::MESSAGE).into(),
            reason: status.text(status::REASON).into(),
            details: Details { causes: causes.collect() },
        }
    }

    /// Decoding and validation quote values, and a webhook or a policy that denies a request may say anything.
    fn may_quote(&self, code: StatusCode) -> bool {
        !matches!(code.as_u16(), 401 | 403 | 404 | 409 | 429 | 503 | 504) || self.message.contains("denied")
    }

    fn without_values(&self, code: StatusCode) -> String {
        let reason = if self.reason.is_empty() { code.canonical_reason().unwrap_or_default() } else { &self.reason };
        let blamed = self.details.causes.iter().filter(|cause| !cause.field.is_empty());
        let blamed: String = blamed.map(|cause| format!("; {}: {}", cause.field, cause.reason)).collect();
        format!("{reason}{blamed} (the message is left out, since it may quote the Secret)")
    }
}

/// The message in the body with which the server refused `request`.
pub fn message(request: &Request, code: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<String> {
    let status = Status::read(headers, body)?;
    let sent_secret =
        &*request.resource == "secrets" && matches!(request.verb, Verb::Create | Verb::Update | Verb::Patch);
    Some(if sent_secret && status.may_quote(code) { status.without_values(code) } else { status.message })
}

/// `message` as a history keeps it.
pub fn detail(recorder: &Recorder, message: &str) -> Option<Arc<Detail>> {
    // A secret that was cut in two would no longer be recognised.
    let mut message = recorder.redact(message.trim());
    if let Some((end, _)) = message.char_indices().nth(LONGEST_MESSAGE) {
        message.replace_range(end.., "…");
    }
    (!message.is_empty()).then(|| Detail { message: message.as_str().into(), ..Detail::default() }.shared())
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};
    use serde_json::json;

    use super::*;
    use crate::{
        history::Header,
        proxy::wire::{encoded, protobuf::Builder},
        testing::seeded,
    };

    /// The message of a refused update, which must be the same in every encoding.
    fn read(resource: &str, code: u16, text: &str) -> String {
        let cause = json!({"reason": "FieldValueInvalid", "message": text, "field": "data[key]"});
        let json = json!({"message": text, "reason": "Invalid", "details": {"causes": [cause]}}).to_string();
        let cause = Builder::default().bytes(1, "FieldValueInvalid").bytes(2, text).bytes(3, "data[key]");
        let protobuf =
            Builder::default().bytes(3, text).bytes(4, "Invalid").bytes(5, Builder::default().bytes(4, cause));
        let protobuf = protobuf.envelope("v1", "Status");
        let request = Request { verb: Verb::Update, resource: resource.into(), ..Request::default() };
        let mut messages = Vec::new();
        for (format, body) in [(Format::Json, json.as_bytes()), (Format::Protobuf, &protobuf)] {
            for gzip in [false, true] {
                let (headers, body) = encoded(format, gzip, body);
                messages.push(message(&request, code.try_into().unwrap(), &headers, &body).unwrap());
            }
        }
        messages.dedup();
        assert_eq!(messages.len(), 1, "{messages:?}");
        messages.remove(0)
    }

    #[test]
    fn a_message_is_kept_unless_it_may_quote_a_secret() {
        assert_eq!(read("pods", 422, "Invalid value: 7"), "Invalid value: 7");
        assert_eq!(read("secrets", 403, "User cannot update"), "User cannot update");
        for (code, text) in [(422, "Invalid value: pin"), (400, "near pin"), (403, "webhook denied the request: pin")] {
            let message = read("secrets", code, text);
            assert!(
                message.starts_with("Invalid; data[key]: FieldValueInvalid") && !message.contains("pin"),
                "{message}"
            );
        }
    }

    #[test]
    fn a_message_is_redacted_before_it_is_cut() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let recorder = Recorder::create(file.path(), Header::default()).unwrap();
        recorder.conceal("hunter2-and-more");
        let start = "é".repeat(LONGEST_MESSAGE - 7);
        let kept = detail(&recorder, &format!("{start}hunter2-and-more")).unwrap();
        assert_eq!(*kept.message, format!("{start}[redact…"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn noise_has_no_message(body in vec(any::<u8>(), 0..60), json: bool, claims_gzip: bool) {
            let (headers, _) = encoded(if json { Format::Json } else { Format::Protobuf }, claims_gzip, b"");
            let message = message(&Request::default(), StatusCode::GONE, &headers, &body);
            prop_assert_eq!(message.unwrap_or_default(), "");
        }
    }
}
