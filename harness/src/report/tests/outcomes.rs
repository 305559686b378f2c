//! What runs add up to, and that every format says the same.

use proptest::prelude::*;
use quick_junit::Report;

use super::*;
use crate::{
    history::Verdict::{Fail, Inconclusive, Pass},
    report::{Outcome, github, junit, markdown},
    testing::seeded,
};

/// The verdicts of the checks `bug` and `other` in each run of a side.
type Runs<'a> = &'a [(Verdict, Verdict)];

fn verify(fails: &[&str], before: Runs<'_>, after: Runs<'_>) -> Results {
    let run = |side, (bug, other): &(Verdict, Verdict)| {
        let fails = fails.iter().map(ToString::to_string).collect();
        let header = Header { scenario: "s".into(), side: Some(side), fails, ..Header::default() };
        finished(header, [check("bug", *bug), check("other", *other)].map(Event::Check))
    };
    let before = before.iter().map(|verdicts| run(Side::Before, verdicts));
    results(&before.chain(after.iter().map(|verdicts| run(Side::After, verdicts))).collect::<Vec<_>>())
}

fn outcome(results: &Results) -> Outcome {
    let all = &results.verifications;
    all[0].outcome
}

fn parsed_junit(results: &Results) -> Report {
    Report::deserialize_from_str(&junit::render(results)).unwrap()
}

#[test]
fn each_outcome_has_its_runs() {
    let (shows, passes) = ((Fail, Pass), (Pass, Pass));
    let cases: [(&[&str], Runs<'_>, Runs<'_>, Outcome); 11] = [
        (&["bug"], &[shows, shows], &[passes, passes], Outcome::Verified),
        (&[], &[(Pass, Fail)], &[passes], Outcome::Verified),
        (&["bug"], &[passes], &[passes], Outcome::NotReproduced),
        (&["bug"], &[shows], &[(Pass, Fail)], Outcome::NotFixed),
        (&["bug"], &[shows, passes], &[passes, passes], Outcome::Flaky),
        (&["bug"], &[shows, shows], &[passes, shows], Outcome::Flaky),
        (&["bug"], &[(Fail, Fail)], &[passes], Outcome::Inconclusive),
        (&["bug"], &[(Fail, Inconclusive)], &[passes], Outcome::Inconclusive),
        (&["bug"], &[shows], &[(Pass, Inconclusive)], Outcome::Inconclusive),
        (&["bug"], &[shows], &[], Outcome::Inconclusive),
        (&["bug"], &[], &[passes], Outcome::Inconclusive),
    ];
    for (fails, before, after, expected) in cases {
        assert_eq!(outcome(&verify(fails, before, after)), expected, "{fails:?} {before:?} {after:?}");
    }
}

fn runs() -> impl Strategy<Value = Vec<(Verdict, Verdict)>> {
    let verdict = || prop_oneof![5 => Just(Pass), 3 => Just(Fail), 1 => Just(Inconclusive)];
    prop::collection::vec((verdict(), verdict()), 1..3)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn only_proof_is_verified_and_only_that_is_green(before in runs(), after in runs()) {
        let results = verify(&["bug"], &before, &after);
        let is_proof = before.iter().all(|run| *run == (Fail, Pass)) && after.iter().all(|run| *run == (Pass, Pass));
        let junit = parsed_junit(&results);
        prop_assert_eq!(outcome(&results) == Outcome::Verified, is_proof);
        prop_assert_eq!(junit.failures + junit.errors == 0, is_proof);
        prop_assert_eq!(github::annotations(&results).is_empty(), is_proof);
    }
}

#[test]
fn a_plain_run_is_no_side_of_a_verify() {
    let run = |(side, verdict)| finished(Header { side, ..Header::default() }, [Event::Check(check("bug", verdict))]);
    let results = results(&[(Some(Side::Before), Fail), (None, Pass)].map(run));
    assert!(results.terminal(false).ends_with("2 scenarios: 1 pass, 1 inconclusive\n"));
}

#[test]
fn junit_has_a_case_for_each_check_and_inconclusive_is_an_error() {
    let checks = [check("a", Pass), check("b", Fail), check("c", Inconclusive), check("d", Inconclusive)];
    let junit = parsed_junit(&results(&[finished(Header::default(), checks.map(Event::Check))]));
    assert_eq!((junit.tests, junit.failures, junit.errors), (4, 1, 2));
}

#[test]
fn repeated_runs_give_a_pass_rate_and_a_spread() {
    let run = |(verdict, rate): (Verdict, f64)| {
        let measured = [("rate".into(), rate.into())].into_iter().collect();
        finished(Header::default(), [Event::Check(CheckResult { measured, ..check("quiet", verdict) })])
    };
    let results = results(&[(Pass, 0.4), (Fail, 0.9), (Pass, 0.2)].map(run));
    assert_eq!(results.verdict(), Fail);
    for text in [results.terminal(false), markdown::summary(&results, ""), junit::render(&results)] {
        assert!(text.contains("passed 2 of 3 (66%); rate 0.2 to 0.9 (median 0.4)"), "{text}");
    }
}

#[test]
fn a_run_that_was_cut_short_or_judged_nothing_is_no_pass() {
    let cut_short = [Event::Check(check("a", Pass))].into_iter().collect();
    for history in [cut_short, finished(Header::default(), [])] {
        assert_eq!(results(&[history]).verdict(), Inconclusive);
    }
}

#[test]
fn every_report_says_what_stood_in_for_a_real_part() {
    let forms = |events: &[Event]| {
        let events = events.iter().cloned().chain([Event::Check(check("ready", Verdict::Pass))]);
        let history = [finished(Header { provider: "local".into(), ..Header::default() }, events)];
        let results = results(&history);
        let page = data_of(&crate::report::html(&[&history[0]], "")).to_string();
        let summary = crate::report::markdown::summary(&results, "");
        [results.terminal(false), results.json(), crate::report::junit::render(&results), summary, page]
    };
    let said = |form: &String| form.matches("Simulated nodes: no container ran.").count();
    let simulated = Event::StandIn(StandIn::SimulatedNodes);
    assert_eq!(forms(&[simulated.clone(), simulated]).each_ref().map(said), [1; 5]);
    assert_eq!(forms(&[]).each_ref().map(said), [0; 5]);
}
