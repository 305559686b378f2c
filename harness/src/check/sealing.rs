//! What a history may keep of a check, so that it can be judged again without giving a secret away.

use serde_json::Value;

use crate::{
    history::{Frame, History, ObservedObject},
    scenario::{Check, CountCheck, LogCheck},
};

/// `written` with a Secret's values sealed as those of observed Secrets are, so that equal ones still match.
///
/// `None` if the verdict turns on a secret in another way: a log pattern may match only what was redacted.
pub fn storable(check: &Check, written: &Value, history: &History, frame: &Frame) -> Option<Value> {
    let mut stored = written.clone();
    match check {
        Check::Object(object) | Check::Absent(object) => stored[check.key()] = sealed(object.value())?,
        Check::Count(CountCheck { object, .. }) => stored[check.key()]["object"] = sealed(object.value())?,
        Check::Log(check) if turns_on_a_secret(check, history, frame) => return None,
        _ => {}
    }
    Some(stored)
}

fn sealed(object: &Value) -> Option<Value> {
    let object = ObservedObject(object.clone());
    // Sealing would make text of a value of the wrong type, and so hide that it can never match.
    object.secret_values().all(|value| value.is_string() || value.is_null()).then(|| object.sealed())
}

fn turns_on_a_secret(check: &LogCheck, history: &History, frame: &Frame) -> bool {
    let lines =
        history.logs.iter().filter(|line| frame.window.contains(line.at) && check.operator.covers(&line.replica));
    lines.filter_map(|line| Some((&line.text, line.unredacted.as_ref()?))).any(|(stored, printed)| {
        check
            .matches
            .iter()
            .chain(&check.lacks)
            .any(|pattern| pattern.0.is_match(stored) != pattern.0.is_match(printed))
    })
}
