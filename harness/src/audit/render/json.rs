//! The JSON result.

use serde_json::{Value, json};

use crate::{
    audit::{Audited, Summary, compare, findings::Finding, summary::Origin},
    report::Results,
};

/// The version of this result's format.
const FORMAT: u32 = 1;

pub fn render(audited: &Audited, most: usize, verdicts: Option<&Results>) -> String {
    let mut document = json!({"format": FORMAT});
    match audited {
        Audited::One(summary) => describe(summary, &mut document),
        Audited::Two(both) => {
            describe(&both[0], &mut document["before"]);
            describe(&both[1], &mut document["after"]);
            let fates = compare::fates(&both[0], &both[1]).into_iter().map(|(fate, finding)| {
                let mut finding = finding.json();
                finding["fate"] = fate.into();
                finding
            });
            document["findings"] = fates.collect();
        }
    }
    if let Some(results) = verdicts {
        document["verdict"] = json!(results.verdict());
    }
    if let Some(verifications) = verdicts.map(|all| &all.verifications).filter(|all| !all.is_empty()) {
        document["outcome"] = json!(verifications.first().map(|verification| verification.outcome));
    }
    document["rows"] = audited.records(most).map(Value::from).collect();
    // The same value, spelt so that GitHub's runner sees no `##[command]`.
    format!("{document:#}\n").replace("##[", "#\\u0023[")
}

fn describe(summary: &Summary, into: &mut Value) {
    into["requests"] = summary.requests().into();
    into["seconds"] = summary.length.as_secs_f64().into();
    if let Origin::Logs { extent: Some(extent), .. } = summary.origin {
        (into["from"], into["to"]) = (json!(extent.from), json!(extent.to));
    }
    into["skippedLines"] = summary.skipped.count.into();
    into["skipped"] = json!(summary.skipped.first);
    into["notes"] = json!(summary.notes);
    if let Some(findings) = &summary.findings {
        into["findings"] = findings.iter().map(Finding::json).collect();
    }
    if let Some(history) = summary.history.as_ref().filter(|history| !history.checks.is_empty()) {
        into["checks"] = json!(history.checks);
    }
}
