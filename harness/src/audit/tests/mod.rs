//! Made-up logs, and what the tests of this module ask of them.

mod budget;
mod counting;
mod findings;
mod metrics;
mod noops;
mod readers;

use std::{
    fs,
    path::PathBuf,
    sync::atomic::{AtomicU32, Ordering},
};

use serde_json::{Value, json};

use super::{AuditError, Audited, Form, Key, Query, audit};

/// 2026-01-01T00:00:00Z.
const START: i64 = 1_767_225_600;

fn timestamp(seconds: f64) -> String {
    format!("{:.6}", jiff::Timestamp::from_microsecond(START * 1_000_000 + (seconds * 1e6).round() as i64).unwrap())
}

/// The last stage of a request that took 1 ms, at Metadata level. `object` is `RESOURCE[/NAME[/SUBRESOURCE]]`.
fn event(seconds: f64, user: &str, verb: &str, object: &str) -> Value {
    static IDS: AtomicU32 = AtomicU32::new(0);
    let parts: Vec<&str> = object.split('/').collect();
    let group = if parts[0] == "leases" { "coordination.k8s.io" } else { "" };
    json!({
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "Metadata",
        "auditID": format!("id-{}", IDS.fetch_add(1, Ordering::Relaxed)),
        "stage": "ResponseComplete",
        "requestURI": format!("/api/v1/namespaces/ns/{object}"),
        "verb": verb,
        "user": {"username": user, "groups": ["system:authenticated"]},
        "sourceIPs": ["10.0.0.1"],
        "userAgent": "agent/1",
        "objectRef": {
            "resource": parts[0], "namespace": "ns", "name": parts.get(1), "subresource": parts.get(2), "apiGroup": group,
        },
        "responseStatus": {"metadata": {}, "code": 200},
        "requestReceivedTimestamp": timestamp(seconds),
        "stageTimestamp": timestamp(seconds + 0.001),
    })
}

/// Edits an event.
trait With {
    /// Sets the field at a path with dots.
    fn with(self, path: &str, value: impl Into<Value>) -> Self;
}

impl With for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('.').fold(&mut self, |value, key| &mut value[key]) = value.into();
        self
    }
}

/// `count` events, `gap` seconds apart. `make` is given the number and the time of each.
fn every(gap: f64, count: u32, make: impl Fn(u32, f64) -> Value) -> Vec<Value> {
    (0..count).map(|index| make(index, f64::from(index) * gap)).collect()
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

/// Writes the files `0`, `1`, … into a new folder.
fn write(files: &[impl AsRef<[u8]>]) -> (tempfile::TempDir, Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = (0..files.len()).map(|index| folder.path().join(index.to_string())).collect();
    paths.iter().zip(files).for_each(|(path, content)| fs::write(path, content).unwrap());
    (folder, paths)
}

fn json_of(audited: &Audited) -> Value {
    audited.render(Form::Json, None, audited.verdicts().as_ref()).parse().unwrap()
}

fn try_ask(files: &[impl AsRef<[u8]>], query: &Query) -> Result<Value, AuditError> {
    let (_folder, paths) = write(files);
    Ok(json_of(&Audited::One(Box::new(audit(&paths, query)?))))
}

/// The JSON result for these files.
fn ask(files: &[impl AsRef<[u8]>], query: &Query) -> Value {
    try_ask(files, query).unwrap()
}

fn by(keys: &[Key]) -> Query {
    Query { by: keys.to_vec(), ..Query::default() }
}

/// These fields of each item of a list.
fn pick(list: &Value, fields: &[&str]) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| fields.iter().map(|field| item[field].clone()).collect::<Value>())
        .collect()
}
