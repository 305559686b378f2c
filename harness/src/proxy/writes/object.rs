//! The few facts that the proxy reads from an object, in JSON or protobuf.

use http::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fingerprint::{self, Fingerprint};
use crate::history::{LockKind, Request, Verb};
use crate::proxy::wire::{
    Format,
    protobuf::{self, METADATA, Message, meta, status},
};

const DELETE_OPTIONS_DRY_RUN: u64 = 5;
const LEASE_SPEC: u64 = 2;
const LEASE_HOLDER: u64 = 1;
const LEASE_RENEW_TIME: u64 = 4;

/// What the body of a write says.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Submitted {
    pub name: String,
    /// The version that the object must have for the write to be accepted.
    pub precondition: Option<u64>,
    /// A delete asks for that in its body.
    pub dry_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Body {
    metadata: Option<Metadata>,
    dry_run: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    resource_version: Option<String>,
}

impl Submitted {
    /// Reads a body. One that cannot be read says nothing.
    pub fn read(verb: Verb, headers: &HeaderMap, body: &[u8]) -> Self {
        let deletes = matches!(verb, Verb::Delete | Verb::DeleteCollection);
        let precondition = |version: &str| version.parse().ok().filter(|version| *version != 0);
        let parsed: Option<Body> = match Format::of(headers) {
            Format::Protobuf => {
                let object = Message::unwrap_envelope(body).unwrap_or_default();
                let metadata = object.child(METADATA);
                return Self {
                    name: metadata.text(meta::NAME).into(),
                    precondition: precondition(metadata.text(meta::RESOURCE_VERSION)),
                    dry_run: deletes && !object.text(DELETE_OPTIONS_DRY_RUN).is_empty(),
                };
            }
            // Most clients send an apply patch, which is YAML, as JSON. A JSON patch is a list, and tells nothing.
            _ if body.trim_ascii_start().starts_with(b"{") => serde_json::from_slice(body).ok(),
            Format::Yaml => serde_saphyr::from_slice(body).ok(),
            Format::Json | Format::Other => None,
        };
        let Body { metadata, dry_run } = parsed.unwrap_or_default();
        let Metadata { name, resource_version } = metadata.unwrap_or_default();
        Self {
            name: name.unwrap_or_default(),
            precondition: resource_version.as_deref().and_then(precondition),
            dry_run: deletes && dry_run.is_some_and(|modes| modes[0].is_string()),
        }
    }
}

/// An object that the server sent.
pub enum Object<'a> {
    Json(Value),
    Protobuf { kind: &'a str, object: Message<'a> },
}

impl<'a> Object<'a> {
    /// Reads an uncompressed body.
    pub fn read(headers: &HeaderMap, body: &'a [u8]) -> Option<Self> {
        match Format::of(headers) {
            Format::Json => serde_json::from_slice(body).ok().map(Self::Json),
            Format::Protobuf => Message::unwrap_envelope(body)
                .map(|object| Self::Protobuf { kind: protobuf::kind_in_envelope(body), object }),
            Format::Yaml | Format::Other => None,
        }
    }

    /// Its kind.
    pub fn kind(&self) -> &str {
        match self {
            Self::Json(object) => object["kind"].as_str().unwrap_or_default(),
            Self::Protobuf { kind, .. } => kind,
        }
    }

    /// Whether it is a `Status`, which answers a delete in place of the object that is gone.
    pub fn is_status(&self) -> bool {
        self.kind() == "Status"
    }

    /// Its name.
    pub fn name(&self) -> &str {
        match self {
            Self::Json(object) => object["metadata"]["name"].as_str().unwrap_or_default(),
            Self::Protobuf { .. } if self.is_status() => "",
            Self::Protobuf { object, .. } => object.child(METADATA).text(meta::NAME),
        }
    }

    /// Its UID, or that of the object which a `Status` is about.
    pub fn uid(&self) -> &str {
        match self {
            Self::Json(object) if self.is_status() => object["details"]["uid"].as_str().unwrap_or_default(),
            Self::Json(object) => object["metadata"]["uid"].as_str().unwrap_or_default(),
            Self::Protobuf { object, .. } if self.is_status() => {
                object.child(status::DETAILS).text(status::DETAILS_UID)
            }
            Self::Protobuf { object, .. } => object.child(METADATA).text(meta::UID),
        }
    }

    /// Its resourceVersion, if that is a number.
    pub fn version(&self) -> Option<u64> {
        match self {
            Self::Json(object) => object["metadata"]["resourceVersion"].as_str()?.parse().ok(),
            Self::Protobuf { object, .. } => object.child(METADATA).text(meta::RESOURCE_VERSION).parse().ok(),
        }
    }

    /// A digest of all but its timestamps.
    pub fn fingerprint(&self) -> Fingerprint {
        match self {
            Self::Json(object) => fingerprint::of_json(object),
            Self::Protobuf { object, .. } => fingerprint::of_protobuf(*object),
        }
    }

    /// Whether it is being deleted, and its metadata holds nothing that would keep it.
    pub fn is_released(&self) -> bool {
        match self {
            Self::Json(object) => {
                let metadata = &object["metadata"];
                metadata["deletionTimestamp"].is_string()
                    && metadata["finalizers"][0].is_null()
                    && metadata["deletionGracePeriodSeconds"].as_u64().unwrap_or(0) == 0
            }
            Self::Protobuf { object, .. } => {
                let metadata = object.child(METADATA);
                !metadata.child(meta::DELETION_TIMESTAMP).0.is_empty()
                    && metadata.text(meta::FINALIZERS).is_empty()
                    && metadata.number(meta::DELETION_GRACE_PERIOD) == 0
            }
        }
    }

    /// As JSON, at least the parts that make it a lock of this kind.
    pub fn into_lock(self, kind: LockKind) -> Value {
        let object = match self {
            Self::Json(object) => return object,
            Self::Protobuf { object, .. } => object,
        };
        let metadata = object.child(METADATA);
        let mut lock = json!({"metadata": {
            "name": metadata.text(meta::NAME),
            "namespace": metadata.text(meta::NAMESPACE),
            "resourceVersion": metadata.text(meta::RESOURCE_VERSION),
        }});
        match kind {
            LockKind::Lease => {
                let spec = object.child(LEASE_SPEC);
                let time = spec.child(LEASE_RENEW_TIME);
                let renewed = jiff::Timestamp::new(time.number(1) as i64, (time.number(2) % 1_000_000_000) as i32).ok();
                lock["kind"] = "Lease".into();
                lock["spec"] = json!({"holderIdentity": spec.text(LEASE_HOLDER), "renewTime": renewed});
            }
            LockKind::ConfigMap => {
                let record = metadata.all(meta::ANNOTATIONS).find(|entry| entry.text(1) == LockKind::ANNOTATION);
                lock["kind"] = "ConfigMap".into();
                lock["metadata"]["annotations"] = json!({LockKind::ANNOTATION: record.map(|entry| entry.text(2))});
            }
        }
        lock
    }
}

/// The kind of lock that the object of `request` could be.
pub fn lock_kind(request: &Request) -> Option<LockKind> {
    match (&*request.group, &*request.resource) {
        ("coordination.k8s.io", "leases") => Some(LockKind::Lease),
        ("", "configmaps") => Some(LockKind::ConfigMap),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::{LockRecord, Time};
    use crate::proxy::wire::protobuf::Builder;

    fn submitted(verb: Verb, media: &str, body: &[u8]) -> Submitted {
        Submitted::read(verb, &HeaderMap::from_iter([(http::header::CONTENT_TYPE, media.parse().unwrap())]), body)
    }

    fn metadata() -> Builder {
        Builder::default().bytes(meta::NAME, "a").bytes(meta::NAMESPACE, "n").bytes(meta::RESOURCE_VERSION, "7")
    }

    #[test]
    fn a_name_and_a_precondition_are_read_from_every_format() {
        let protobuf = Builder::default().bytes(METADATA, metadata()).envelope("v1", "Pod");
        for (media, body) in [
            ("application/json", &br#" {"metadata": {"name": "a", "resourceVersion": "7"}, "dryRun": ["All"]}"#[..]),
            ("application/apply-patch+yaml", b"metadata:\n  name: a\n  resourceVersion: '7'\n"),
            ("application/vnd.kubernetes.protobuf", &protobuf),
        ] {
            let expected = Submitted { name: "a".into(), precondition: Some(7), dry_run: false };
            assert_eq!(submitted(Verb::Update, media, body), expected, "{media}");
        }
    }

    #[test]
    fn version_zero_and_json_patches_are_no_preconditions() {
        for body in [r#"{"metadata": {"resourceVersion": "0"}}"#, r#"[{"resourceVersion": "7"}]"#, "{"] {
            assert_eq!(submitted(Verb::Patch, "application/json", body.as_bytes()), Submitted::default());
        }
    }

    #[test]
    fn a_delete_asks_for_a_dry_run_in_its_body() {
        let protobuf = Builder::default().bytes(DELETE_OPTIONS_DRY_RUN, "All").envelope("v1", "DeleteOptions");
        assert!(submitted(Verb::Delete, "application/vnd.kubernetes.protobuf", &protobuf).dry_run);
        assert!(submitted(Verb::Delete, "application/json", br#"{"dryRun": ["All"]}"#).dry_run);
        assert!(!submitted(Verb::Delete, "application/json", br#"{"dryRun": []}"#).dry_run);
    }

    #[test]
    fn both_kinds_of_lock_are_read_from_protobuf() {
        let lock = |kind, object: Builder| {
            let record = LockRecord::from_object(
                Time::ZERO,
                &Object::Protobuf { kind: "", object: Message(&object.0) }.into_lock(kind),
                None,
            );
            record.map(|record| format!("{} {} {} {}", record.lock, record.version, record.holder, record.renewed))
        };
        let time = Builder::default().number(1, 2).number(2, 5000);
        let spec = Builder::default().bytes(LEASE_HOLDER, "me").bytes(LEASE_RENEW_TIME, time);
        let plain = Builder::default().bytes(METADATA, metadata());
        assert_eq!(lock(LockKind::Lease, plain.clone().bytes(LEASE_SPEC, spec)).unwrap(), "n/a 7 me 2000005");

        let record = r#"{"holderIdentity": "me", "renewTime": "1970-01-01T00:00:02Z"}"#;
        let entry = Builder::default().bytes(1, LockKind::ANNOTATION).bytes(2, record);
        let annotated = Builder::default().bytes(METADATA, metadata().bytes(meta::ANNOTATIONS, entry));
        assert_eq!(lock(LockKind::ConfigMap, annotated).unwrap(), "n/a 7 me 2000000");
        assert_eq!(lock(LockKind::ConfigMap, plain), None);
    }
}
