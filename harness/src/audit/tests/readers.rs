//! Every way to write a log gives the same result, and damage costs only what it touched.

use std::io::{self, Read, Write};

use flate2::{Compression, write::GzEncoder};
use proptest::prelude::*;

use super::*;
use crate::audit::{
    input::{Chunk, LONGEST_RECORD, Source},
    parse,
    skipped::Flaw,
};

pub(super) fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(super) fn xz(text: &str) -> Vec<u8> {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub(super) fn bzip2(text: &str) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// As Splunk extracts it: a field for each path, and every value as text.
fn flattened(event: &Value) -> Value {
    fn fields(name: String, value: &Value) -> Vec<(String, Value)> {
        match value {
            Value::Object(entries) => {
                entries.iter().flat_map(|(key, value)| fields(format!("{name}.{key}"), value)).collect()
            }
            Value::Array(items) => fields(name + "{}", &items[0]),
            Value::Null => Vec::new(),
            plain => vec![(name[1..].into(), plain.as_str().map_or_else(|| plain.to_string(), Into::into).into())],
        }
    }
    fields(String::new(), event).into_iter().collect()
}

/// `row` with padded names, and its status as a fraction.
fn resaved(row: Value) -> Value {
    let cell = |(name, value): (&String, &Value)| match value.as_str().map_or_else(|| value.to_string(), Into::into) {
        code if name.ends_with(".code") => (format!(" {name} "), Value::from(code + ".0")),
        _ => (format!(" {name}"), value.clone()),
    };
    row.as_object().unwrap().iter().map(cell).collect()
}

fn azure(event: &Value) -> Value {
    json!({
        "TimeGenerated": "2026-01-01T00:00:00Z", "AuditId": event["auditID"], "Stage": event["stage"], "Verb": event["verb"],
        "RequestUri": event["requestURI"], "User": event["user"].to_string(), "SourceIps": event["sourceIPs"],
        "UserAgent": event["userAgent"], "ObjectRef": event["objectRef"], "ResponseStatus": event["responseStatus"],
        "RequestObject": null, "ResponseObject": event["responseObject"],
        "RequestReceivedTime": event["requestReceivedTimestamp"], "StageReceivedTime": event["stageTimestamp"],
    })
}

fn table(rows: impl Iterator<Item = Value>, delimiter: u8) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    for (index, row) in rows.enumerate() {
        let row = row.as_object().unwrap();
        if index == 0 {
            writer.write_record(row.keys()).unwrap();
        }
        writer
            .write_record(row.values().map(|cell| cell.as_str().map_or_else(|| cell.to_string(), Into::into)))
            .unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn forms(events: &[Value]) -> Vec<(&'static str, Vec<u8>)> {
    let plain = lines(events);
    let each = |write: &dyn Fn(&Value) -> String| events.iter().map(write).collect::<String>();
    let wrapped =
        |wrap: &dyn Fn(String) -> Value| events.iter().map(|event| wrap(event.to_string())).collect::<Value>();
    let list = json!({"kind": "EventList", "metadata": {}, "items": events, "apiVersion": "audit.k8s.io/v1"});
    let aks = wrapped(&|log| json!({"category": "kube-audit", "properties": {"log": log + "\n"}}));
    let eks = wrapped(&|message| json!({"timestamp": 1, "message": message}));
    let otlp = wrapped(&|body| json!({"body": {"stringValue": body}}));
    let yaml = |value: &Value| serde_saphyr::to_string(value).unwrap();
    let texts = [
        ("no last line break", plain.trim_end().into()),
        ("CRLF and blank lines", format!("\r\n{}", plain.replace('\n', "\r\n\r\n"))),
        ("a BOM", format!("\u{feff}{plain}")),
        ("a BOM on each joined file", each(&|event| format!("\u{feff}{event:#}\n"))),
        ("a hole left by copytruncate", format!("{}{plain}", "\0".repeat(100))),
        ("oc adm node-logs", each(&|event| format!("master-0.example.com {event}\n"))),
        ("aws logs tail", each(&|event| format!("2026-01-01T00:00:00+00:00 kube-apiserver-audit-1 {event}\n"))),
        ("v1beta1", plain.replace("k8s.io/v1", "k8s.io/v1beta1").replace("requestReceivedTimestamp", "timestamp")),
        ("numbers as floats", plain.replace(":200", ":200.0")),
        ("no line breaks", each(&Value::to_string)),
        ("pretty", each(&|event| format!("{event:#}\n"))),
        ("an array", json!(events).to_string()),
        ("a pretty array", format!("{:#}", json!(events))),
        ("an EventList", list.to_string()),
        ("pretty EventLists", format!("{list:#}\n{list:#}\n")),
        ("YAML documents", each(&|event| format!("---\n{}", yaml(event)))),
        ("a YAML list", format!("# a remark\n{}", yaml(&json!(events)))),
        ("a YAML EventList", yaml(&list).replace('\n', "\r\n")),
        ("YAML EventLists with no line between", yaml(&list).repeat(2)),
        ("after an EventList with no last brace", format!("{{\"items\": [], \"kind\": \"EventList\"\n{list:#}")),
        ("AKS", json!({"records": aks}).to_string()),
        ("AKS storage", lines(aks.as_array().unwrap())),
        ("EKS", format!("{:#}", json!({"events": eks, "searchedLogStreams": [{"searchedCompletely": true}]}))),
        ("an EKS subscription", json!({"logGroup": "/aws/eks/x/cluster", "logEvents": eks}).to_string()),
        ("Splunk's fields", each(&|event| format!("{}\n", json!({"preview": false, "result": flattened(event)})))),
        (
            "Splunk's fields beside _raw",
            each(&|event| {
                format!("{}\n", json!({"result": {"auditID": "x", "verb": "no", "_raw": event.to_string()}}))
            }),
        ),
        ("Splunk's CSV", table(events.iter().map(flattened), b',')),
        ("a spreadsheet's CSV", table(events.iter().map(flattened).map(resaved), b';') + "  \n;;\n"),
        (
            "Logs Insights' CSV",
            table(events.iter().map(|event| json!({"@timestamp": "2026-01-01 00:00:00.000", "@message": event})), b','),
        ),
        (
            "Logs Insights' CSV, saved by Excel",
            format!(
                "\u{feff}{}",
                table(events.iter().map(|event| json!({"@message": event, "@logStream": "s"})), b';')
            ),
        ),
        ("AKSAudit", format!("{:#}", Value::from_iter(events.iter().map(azure)))),
        ("AKSAudit's CSV", table(events.iter().map(azure), b',')),
        ("OTLP", format!("{:#}", json!({"resourceLogs": [{"scopeLogs": [{"logRecords": otlp}]}]}))),
    ];
    let binaries = [
        ("gzip", gzip(&plain)),
        ("xz", xz(&plain)),
        ("zstd", zstd::encode_all(plain.as_bytes(), 1).unwrap()),
        ("bzip2", bzip2(&plain)),
        ("gzip members", events.iter().flat_map(|event| gzip(format!("{event}\n"))).collect()),
        ("UTF-16LE", utf16(&format!("\u{feff}{plain}"), u16::to_le_bytes)),
        ("UTF-16BE with no BOM, in gzip", gzip(utf16(&plain, u16::to_be_bytes))),
    ];
    texts.into_iter().map(|(name, text): (_, String)| (name, text.into_bytes())).chain(binaries).collect()
}

fn any_events() -> impl Strategy<Value = Vec<Value>> {
    // Blanks around a cell of a table are padding.
    let text = r#"[a-c"\\{}\[\],:é😀-]([a-c"\\{}\[\],: é😀\n-]{0,10}[a-c"\\{}\[\],:é😀-])?"#;
    let one = (text, text, prop::sample::select(vec!["get", "update", "watch"]), 0..1000_u32);
    prop::collection::vec(one, 1..6).prop_map(|all| {
        let make = |(user, noise, verb, at): (String, String, &str, u32)| {
            let body = json!({"items": [{"auditID": noise, "verb": "no"}], "metadata": {"name": noise}});
            event(at.into(), &user, verb, "pods/a").with("objectRef.name", noise).with("responseObject", body)
        };
        all.into_iter().map(make).collect()
    })
}

fn everything() -> Query {
    by(&[Key::User, Key::Agent, Key::Verb, Key::Resource, Key::Object, Key::Code])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, ..crate::testing::seeded() })]

    #[test]
    fn every_form_gives_the_same_result(events in any_events()) {
        let expected = ask(&[lines(&events)], &everything());
        prop_assert_eq!(&expected["requests"], events.len());
        for (name, form) in forms(&events) {
            prop_assert_eq!(&ask(&[form], &everything()), &expected, "{}", name);
        }
    }

    #[test]
    fn no_damage_causes_a_panic_or_a_silent_loss(events in any_events(), at in any::<prop::sample::Index>(), byte: u8) {
        for (name, mut form) in forms(&events) {
            let at = at.index(form.len());
            // A cut between two records, or in YAML or CSV, can leave a file that is whole.
            let may_be_whole = ["YAML", "EventLists", "CSV"].iter().any(|word| name.contains(word));
            let mid_event = form[..at].ends_with(b"\"") && !may_be_whole;
            if let Ok(result) = try_ask(&[&form[..at]], &everything()) && mid_event {
                prop_assert!(result["skippedLines"] != 0 || result["requests"] == events.len(), "{}", name);
            }
            form[at] = byte;
            let _ = try_ask(&[form], &everything());
        }
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn the_scanner_agrees_with_serde(events in any_events(), padding in 0..70_usize) {
        let event = events[0].clone().with("level", "x".repeat(padding));
        let (text, mut found) = (event.to_string(), Vec::new());
        let mut note = |event: &parse::Event<'_>| found.push(json!([event.user.text(), event.target.name.text()]));
        prop_assert_eq!(parse::events(text.as_bytes(), &mut note), Ok(()));
        for end in 1..text.len() {
            prop_assert_eq!(parse::events(&text.as_bytes()[..end], &mut note), Err(Flaw::Damaged));
        }
        prop_assert_eq!(found, [json!([event["user"]["username"], event["objectRef"]["name"]])]);
    }
}

#[test]
fn a_damaged_line_is_reported_with_its_place_and_costs_no_other() {
    let all: Vec<String> =
        every(1.0, 2000, |_, at| event(at, "a", "get", "pods/a")).iter().map(|e| format!("{e}\n")).collect();
    let mut broken = all.clone();
    broken[0] = all[0][90..].into();
    broken[1500] = format!("{}\n", &all[1500][..120]);
    broken[1600] = "the node was rebooted\n".into();
    broken[1700].truncate(200);
    broken[1999].truncate(50);
    let result = ask(&[broken.concat()], &everything());
    assert_eq!((&result["requests"], &result["skippedLines"]), (&json!(1995), &json!(5)));
    assert_eq!(
        pick(&result["skipped"], &["line", "reason"]),
        json!([[1, "damaged"], [1501, "damaged"], [1601, "not-an-event"], [1701, "damaged"], [1999, "damaged"]])
    );
}

#[test]
fn a_damaged_event_costs_no_other_in_pretty_json_and_yaml() {
    let events = every(1.0, 3, |_, at| event(at, "a", "get", "pods/a"));
    let pretty: Vec<String> = events.iter().map(|event| format!("{event:#}\n")).collect();
    let yaml: Vec<String> =
        events.iter().map(|event| format!("---\n{}", serde_saphyr::to_string(event).unwrap())).collect();
    for (texts, damaged, line) in [
        (&pretty, format!("{}\n", &pretty[1][..100]), pretty[0].lines().count() + 1),
        (&yaml, yaml[1].replace("verb: get", "verb: [get"), yaml[0].lines().count() + 2),
    ] {
        let result = ask(&[format!("{}{damaged}{}", texts[0], texts[2])], &everything());
        assert_eq!((&result["requests"], pick(&result["skipped"], &["line"])), (&json!(2), json!([[line]])));
    }
}

#[test]
fn a_gzip_file_that_ends_early_gives_what_it_has() {
    for count in [100, 3000] {
        let packed = gzip(lines(&every(1.0, count, |_, at| event(at, "a", "get", "pods/a"))));
        let result = ask(&[&packed[..packed.len() * 3 / 4]], &everything());
        let read = result["requests"].as_u64().unwrap();
        assert!(read > u64::from(count) / 3, "{read}");
        assert_eq!(pick(&result["skipped"], &["line", "reason"]), json!([[read + 1, "truncated"]]));
    }
}

#[test]
fn a_line_past_the_limit_is_skipped() {
    let line = lines(&[event(0.0, "a", "get", "pods/a")]);
    for first in [line.clone(), String::new()] {
        let overlong = io::Cursor::new(format!("{first}{{\"x\":\""))
            .chain(io::repeat(b'x').take(LONGEST_RECORD as u64 + (1 << 20)));
        let mut source =
            Source::new("log", Box::new(overlong.chain(io::Cursor::new(format!("\"}}\n{line}"))))).unwrap();
        let (mut chunk, mut records, mut more) = (Chunk::default(), Vec::new(), true);
        while more {
            more = source.read(&mut chunk).unwrap();
            chunk.for_each(|line, record| records.push((line, record.map(<[u8]>::len))));
        }
        let at = first.lines().count();
        assert_eq!(records[at..at + 2], [(at as u64 + 1, Err(Flaw::TooLong)), (at as u64 + 2, Ok(line.len() - 1))]);
    }
}

#[test]
fn a_gke_entry_reads_as_the_event_behind_it() {
    let entry = |id: &str, method: &str, path: &str, code: u8| {
        json!({"operation": {"id": id, "first": true, "last": true}, "timestamp": timestamp(0.0), "protoPayload": {
            "serviceName": "k8s.io", "methodName": method, "resourceName": path, "status": {"code": code},
            "authenticationInfo": {"principalEmail": "a"},
        }})
    };
    let entries = json!([
        entry("1", "io.k8s.apps.v1.deployments.status.update", "apps/v1/namespaces/ns/deployments/web/status", 10),
        entry("2", "io.k8s.core.v1.nodes.get", "core/v1/nodes/n1", 0),
        entry("3", "google.container.v1.ClusterManager.GetCluster", "projects/p", 0)
            .with("protoPayload.serviceName", "other"),
    ]);
    let result = ask(&[entries.to_string()], &by(&[Key::Verb, Key::Group, Key::Subresource, Key::Object, Key::Code]));
    assert_eq!(
        pick(&result["rows"], &["verb", "group", "subresource", "object", "code"]),
        json!([["get", "", "", "n1", 200], ["update", "apps", "status", "ns/web", 409]])
    );
    assert_eq!(result["skippedLines"], 1);
}

#[test]
fn a_file_with_no_event_is_called_what_it_seems() {
    for (content, seems) in [
        (&b""[..], "empty"),
        (b"hello\n", "plain text"),
        (b"{\"a\": 1}\n", "JSON of another kind"),
        (b"apiVersion: audit.k8s.io/v1\nkind: Policy\n", "an audit policy"),
        (b"{\"kind\": \"Event\", \"involvedObject\": {}}", "kubectl get events"),
        (b"{\"kind\": \"EventList\", \"items\": []}", "an empty EventList"),
        (b"I0101 00:00:00.1 1 server.go:1] Serving\n", "--audit-log-path"),
        (b"PK\x03\x04", "a zip archive"),
        (b"\x7fELF\x02\x01\x01\0\0", "binary data"),
    ] {
        let error = try_ask(&[content], &everything()).unwrap_err().to_string();
        assert!(error.contains("holds no audit event") && error.contains(seems), "{error}");
    }
    let log = lines(&[event(0.0, "a", "get", "pods/a")]);
    assert!(try_ask(&[&log, "hello"], &everything()).is_err(), "a good file does not excuse a wrong one");
    assert_eq!(ask(&["", &log], &everything())["requests"], 1, "a log that was just rotated is empty");
}

#[test]
fn a_folder_gives_its_logs_and_nothing_else() {
    let log = |at| lines(&[event(at, "a", "get", "pods/a")]);
    let others = [&b"kind: Pod\n"[..], b"PK\x03\x04", b"I0101 httplog.go:1] {\"auditID\": 1\n"].map(<[u8]>::to_vec);
    let (folder, _) = write(&others);
    let read =
        || audit(&[folder.path().into()], &everything()).map(|summary| json_of(&Audited::One(Box::new(summary))));
    assert!(matches!(read(), Err(AuditError::NoLogs(_))));
    fs::create_dir(folder.path().join("audit_logs")).unwrap();
    fs::write(folder.path().join("audit_logs/rotated"), gzip(log(0.0))).unwrap();
    fs::write(folder.path().join("audit_logs/current"), log(1.0)).unwrap();
    assert_eq!(read().unwrap()["requests"], 2);
}
