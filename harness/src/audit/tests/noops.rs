//! A write is called a no-op, or a change, only where the log shows it.

use proptest::prelude::*;

use super::*;

/// A write that names the version `sent`, with a logged reply of the version `got`. 0 is none.
fn write_of(verb: &str, sent: u32, got: u32) -> Value {
    let event = event(0.0, "a", verb, "pods/a").with("objectRef.resourceVersion", (sent > 0).then(|| sent.to_string()));
    if got > 0 { event.with("responseObject.metadata.resourceVersion", got.to_string()) } else { event }
}

/// The `noop` and `noopUnknown` of each of these requests, when they come a second apart.
fn judged(requests: Vec<Value>) -> Value {
    let timed = requests.into_iter().zip(10..).map(|(event, at): (_, u32)| {
        let event = event.with("user.username", at.to_string()).with("requestReceivedTimestamp", timestamp(at.into()));
        event.with("stageTimestamp", timestamp(f64::from(at) + 0.001))
    });
    pick(&ask(&[lines(&timed.collect::<Vec<_>>())], &by(&[Key::User]))["rows"], &["noop", "noopUnknown"])
}

#[test]
fn at_metadata_level_the_next_update_tells() {
    let update = |version| write_of("update", version, 0);
    let conflict = update(6).with("responseStatus.code", 409);
    let dry_run = update(6).with("requestURI", "/api/v1/namespaces/ns/pods/a?timeout=1s&dryRun=All");
    assert_eq!(
        judged(vec![update(5), update(5), update(6), conflict, dry_run, update(7)]),
        json!([[1, 0], [0, 0], [0, 0], [0, 0], [0, 0], [null, 1]])
    );
    assert_eq!(judged(vec![update(5), write_of("patch", 0, 0), update(6)]), json!([[null, 1], [null, 1], [null, 1]]));
}

#[test]
fn with_bodies_the_reply_tells_even_of_a_patch() {
    let [patch, get] = ["patch", "get"].map(|verb| move |got| write_of(verb, 0, got));
    assert_eq!(judged(vec![patch(5), patch(5), patch(6)]), json!([[null, 1], [1, 0], [0, 0]]));
    assert_eq!(judged(vec![get(5), patch(5), write_of("update", 5, 5)]), json!([[0, 0], [1, 0], [1, 0]]));
    let finalized = write_of("update", 5, 5).with("responseObject.metadata.deletionTimestamp", timestamp(0.0));
    assert_eq!(judged(vec![finalized]), json!([[0, 0]]), "the object is gone, though its version stayed");
}

#[test]
fn an_update_whose_end_is_not_logged_is_unknown() {
    let received = write_of("update", 0, 0).with("stage", "RequestReceived").with("responseStatus", Value::Null);
    assert_eq!(judged(vec![received]), json!([[null, 1]]));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..crate::testing::seeded() })]

    #[test]
    fn what_is_said_of_a_write_is_true(writes in prop::collection::vec(any::<[bool; 3]>(), 1..12)) {
        let mut version = 1;
        let requests = writes.iter().map(|[changes, is_update, has_body]| {
            let sent = if *is_update { version } else { 0 };
            version += u32::from(*changes);
            write_of(if *is_update { "update" } else { "patch" }, sent, if *has_body { version } else { 0 })
        });
        for (said, [changes, ..]) in judged(requests.collect()).as_array().unwrap().iter().zip(&writes) {
            prop_assert!(said[0].is_null() || said[0] == u8::from(!changes), "{}", said);
        }
    }
}
