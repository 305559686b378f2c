use proptest::prelude::*;
use serde_json::json;

use super::{Verdict::*, *};

fn with_reply(mut request: Request, change: impl FnOnce(&mut Reply)) -> Request {
    change(request.reply.as_mut().unwrap());
    request
}

#[test]
fn a_rate_over_its_limit_says_who_what_and_where() {
    let writes =
        (0..16).map(|n| request(10.0 + f64::from(n) / 2.0, Verb::Update, ["a", "a", "b", "c"][n as usize % 4]));
    let history = history(writes, []);
    let check =
        |limit| json!({"requests": {"client": "op", "verb": "write", "resource": "configmaps", "maxRate": limit}});
    let message = "op made 1.60 writes/s to configmaps (16 in 10 s); the limit is 0.5/s. \
        Most: configmaps ns/a (8), configmaps ns/b (4), configmaps ns/c (4).";
    assert_is(judged(check("0.5/s"), &history), Fail, message);
    assert_is(judged(check("1.6/s"), &history), Pass, "1.60");
    assert_is(judged(check("10/h"), &history), Fail, "10/h");
    assert_is(judged(check("100/h"), &history), Inconclusive, "too short");
    assert_is(judged(json!({"requests": {"perObject": true, "max": 8}}), &history), Pass, "ns/a");
    assert_is(judged(json!({"requests": {"perObject": true, "min": 5}}), &history), Fail, "ns/c");
}

#[test]
fn no_ceiling_passes_on_nothing() {
    let ceiling = json!({"requests": {"client": "op", "verb": "write", "max": 0}});
    let read = || [request(1.0, Verb::Get, "a")];
    assert_is(judged(ceiling.clone(), &history(read(), [])), Pass, "0 writes");
    assert_is(judged(ceiling.clone(), &history([], [])), Inconclusive, "never sent");
    for seconds in [5.0, 15.0] {
        assert_is(
            judged(ceiling.clone(), &history(read(), [process(seconds, 0, exited())])),
            Inconclusive,
            "exited by itself",
        );
    }
    let recovered = [process(5.0, 0, exited()), process(6.0, 0, Change::Restarted)];
    assert_is(judged(ceiling, &history(read(), recovered)), Pass, "");
    for limit in ["min", "max"] {
        let misspelt = json!({"requests": {"resource": ["configmaps", "configmap"], limit: 1}});
        assert_is(judged(misspelt, &history(read(), [])), Inconclusive, "did you mean `configmaps`");
    }
}

#[test]
fn a_stall_excuses_lateness_but_not_excess() {
    let stalled = history([request(11.0, Verb::Get, "a")], [Event::Stall(Interval { from: at(12.0), to: at(17.0) })]);
    assert_is(judged(json!({"requests": {"min": 2}}), &stalled), Inconclusive, "stalled for 5 s");
    assert_is(judged(json!({"requests": {"max": 1}}), &stalled), Inconclusive, "stalled");
    assert_is(judged(json!({"requests": {"max": 0}}), &stalled), Fail, "");
}

#[test]
fn noops_are_counted_and_unknown_is_not_zero() {
    let with =
        |effect| history([with_reply(request(11.0, Verb::Update, "a"), |reply| reply.effect = Some(effect))], []);
    let (plain, strict) = (json!({"noopWrites": {}}), json!({"noopWrites": {"ignoreTimestamps": true}}));
    let cases = [
        (Effect::Noop, Fail, Fail),
        (Effect::TimestampsOnly, Pass, Fail),
        (Effect::NewVersion, Pass, Inconclusive),
        (Effect::Unknown, Inconclusive, Inconclusive),
        (Effect::DryRun, Pass, Pass),
        (Effect::Changed, Pass, Pass),
    ];
    for (effect, if_plain, if_strict) in cases {
        assert_eq!(
            [&plain, &strict].map(|check| judged(check.clone(), &with(effect)).verdict),
            [if_plain, if_strict],
            "{effect:?}"
        );
    }
}

fn page(seconds: f64, part: ListPart, outcome: Outcome, end: Option<ListEnd>) -> Request {
    let page = Request { list: Some(part), ..request(seconds, Verb::List, "") };
    with_reply(page, |reply| (reply.outcome, reply.bytes, reply.list) = (outcome, 100, end.map(Box::new)))
}

#[test]
fn a_list_is_complete_only_with_every_page() {
    let check = json!({"lists": {"minComplete": 1, "maxFailed": 0}});
    let first = page(11.0, ListPart::First, Outcome::Complete, Some(ListEnd::More(PageToken(7))));
    let next = |outcome, end| page(12.0, ListPart::Next(PageToken(7)), outcome, end);
    let done = Some(ListEnd::Done { at: at(13.0), bytes: 100 });
    let declined = page(10.5, ListPart::Stream, Outcome::Complete, Some(ListEnd::Declined));

    let whole = history([declined, first.clone(), next(Outcome::Complete, done)], []);
    assert_eq!(
        Value::from(judged(check.clone(), &whole).measured),
        json!({"complete": 1, "failed": 0, "maxBytes": 200, "maxSeconds": 2.0})
    );
    assert_is(judged(json!({"lists": {"maxBytes": 150}}), &whole), Fail, "200 B");
    assert_is(judged(json!({"lists": {"maxDuration": "1s"}}), &whole), Fail, "after 2 s");
    assert_is(judged(check.clone(), &history([first.clone()], [])), Fail, "left unfinished");
    assert_is(judged(check, &history([first.clone(), next(Outcome::Cut, None)], [])), Fail, "got 200, and was cut off");
    assert_is(
        judged(json!({"lists": {"maxFailed": 0}}), &history([first, next(Outcome::Open, None)], [])),
        Inconclusive,
        "under way",
    );
}

fn failing_after(gaps: &[f64]) -> Judgement {
    let times = [0.0].iter().chain(gaps).scan(10.0, |now, gap| Some(*now + gap).inspect(|next| *now = *next));
    let failures = times.map(|seconds| with_reply(request(seconds, Verb::Get, "a"), |reply| reply.code = 500));
    judged(json!({"backoff": {}}), &history(failures, []))
}

#[test]
fn backoff_needs_growth_and_allows_a_cap() {
    assert_is(failing_after(&[0.1, 0.2, 0.4, 0.8]), Pass, "grew");
    assert_is(failing_after(&[&[0.01, 0.02, 0.04, 0.1][..], &[0.2; 40]].concat()), Pass, "grew");
    assert_is(failing_after(&[0.0, 1.0, 1.0, 1.0, 1.0]), Fail, "did not grow");
    assert_is(failing_after(&[0.001, 0.001, 0.004, 0.009, 0.008]), Fail, "did not grow");
    let stretched = [&[0.1; 8][..], &[0.1, 0.3, 0.1, 0.2, 0.4, 0.3]].concat();
    assert_is(failing_after(&stretched), Inconclusive, "only some");
    assert_is(failing_after(&[0.1, 0.2]), Inconclusive, "the most was 3");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_count_is_the_requests_in_the_window(mut times in prop::collection::vec(0_u32..30, 1..40), max in 0_usize..20) {
        times.sort();
        times.insert(0, 0);
        let inside = times.iter().filter(|time| (10..=20).contains(*time)).count();
        let judgement = judged(json!({"requests": {"max": max}}), &history(times.iter().map(|time| request((*time).into(), Verb::Get, "a")), []));
        prop_assert_eq!((&judgement.measured["count"], judgement.verdict), (&json!(inside), if inside <= max { Pass } else { Fail }));
    }

    #[test]
    fn a_steady_pace_with_jitter_is_no_backoff(gaps in prop::collection::vec(0.20..0.28, 4..30)) {
        prop_assert_eq!(failing_after(&gaps).verdict, Fail);
    }
}
