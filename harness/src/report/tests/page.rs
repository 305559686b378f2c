//! What `report.html` holds.

use serde_json::json;

use super::*;
use crate::report::html;

fn request(seconds: f64, name: &str, reply: Reply) -> Request {
    let (client, resource, name, reply) = ("op".into(), "configmaps".into(), name.into(), Some(reply));
    Request { at: at(seconds), client, verb: Verb::Update, resource, name, reply, ..Request::default() }
}

fn ok() -> Reply {
    Reply { code: 200, ..Reply::default() }
}

fn timeline(page: &str) -> Value {
    data_of(page)["scenarios"][0]["sides"][0]["runs"][0]["timeline"].take()
}

/// The chart of a check that is written as `spec`.
fn evidence(spec: Value, events: impl IntoIterator<Item = Event>) -> Value {
    let check = Event::Check(CheckResult { spec: Some(spec), ..check("c", Verdict::Fail) });
    timeline(&html(&[&finished(Header::default(), events.into_iter().chain([check]))], ""))["checks"][0]["chart"].take()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
fn a_rate_is_drawn_against_its_limit_from_the_requests_that_were_judged() {
    let requests = [(5.0, "a"), (11.0, "a"), (12.0, "b"), (13.0, "a"), (25.0, "a")];
    let requests = requests.map(|(seconds, name)| Event::Request(request(seconds, name, ok())));
    let chart = evidence(json!({"requests": {"maxRate": "30/m", "perObject": true}}), requests);
    let points = json!([[10_000, 0.0], [11_000, 1.0], [13_000, 2.0], [20_000, 2.0], [20_000, null]]);
    assert_eq!(chart["series"][0]["points"], points);
    assert_eq!(
        chart["limits"],
        json!([{"label": "limit 30/m", "floor": false, "from": [10_000, 0.0], "to": [20_000, 5.0]}])
    );
}

#[test]
fn a_quota_is_drawn_against_the_true_count() {
    let seen = |seconds, subject: Watched, seen| {
        Event::Observation(Observation { at: at(seconds), subject: subject.into(), seen })
    };
    let counted = || Watched::Counted { namespace: "ns".into(), resource: "pods".into() };
    let quota = Seen::Changed(ObservedObject(json!({"status": {"used": {"pods": "2"}}})));
    let events = [
        seen(1.0, counted(), Seen::Count(2)),
        seen(2.0, Watched::named("v1", "ResourceQuota", "ns", "q"), quota),
        seen(3.0, counted(), Seen::Count(0)),
    ];
    let chart = evidence(json!({"quota": {"name": "ns/q", "resource": "pods", "used": "actual"}}), events);
    assert_eq!(chart["series"][0]["points"], json!([[2000, 2.0]]));
    assert_eq!(chart["series"][1]["points"], json!([[1000, 2.0], [3000, 0.0]]));
}

#[test]
fn an_outage_lasts_until_the_apiserver_serves() {
    let stopped = || Change::Stopped { status: "signal SIGTERM".into(), restarts: false };
    let changes = [Change::Started, Change::Ready, stopped(), Change::Started, Change::Ready];
    let events = (0_u8..).zip(changes).map(|(second, change)| {
        Event::Process(ProcessEvent { at: at(second.into()), replica: Replica::new("apiserver", 0), change })
    });
    let bands = timeline(&html(&[&finished(Header::default(), events)], ""))["bands"].take();
    assert_eq!(
        bands["spans"],
        json!([{"from": 2000, "to": 4000, "tone": "absent", "label": "apiserver down or starting"}])
    );
}

#[test]
fn a_record_without_checks_gets_no_verdict() {
    let history = finished(Header::default(), [Event::Request(request(1.0, "a", ok()))]);
    assert_eq!(data_of(&html(&[&history], ""))["judged"], false);
}

#[test]
fn a_million_requests_fit_in_five_megabytes_and_all_are_counted() {
    const MILLION: u32 = 1_000_000;
    let mut history = finished(Header::default(), []);
    let (model, clients) = (request(0.0, "", ok()), (0..40).map(|one| Name::from(&*format!("client-{one}"))));
    let clients: Vec<Name> = clients.collect();
    history.requests.extend((0..MILLION).map(|index| Request {
        at: Time(u64::from(index) * 30),
        client: clients[index as usize % clients.len()].clone(),
        name:
            format!("an-object-with-a-name-of-its-own-that-is-as-long-as-generated-names-are-{index}").as_str().into(),
        reply: Some(Reply { code: if index == 654_321 { 500 } else { 200 }, bytes: index.into(), ..ok() }),
        ..model.clone()
    }));

    let page = html(&[&history], "");
    assert!(page.len() < 5_000_000, "{}", page.len());
    let timeline = timeline(&page);
    let series = items(&timeline["lanes"]).flat_map(|lane| items(&lane["chart"]["series"]));
    let charted: f64 = series.flat_map(|one| items(&one["points"])).map(|point| point[1].as_f64().unwrap()).sum();
    let listed: f64 = items(&timeline["requests"]["rows"]).map(|row| row[1].as_f64().unwrap()).sum();
    assert_eq!((charted, listed), (MILLION.into(), MILLION.into()));
    assert!(items(&timeline["requests"]["objects"]).any(|name| name.as_str().unwrap().ends_with("-654321")));
}

#[test]
fn many_runs_share_the_five_megabytes() {
    let run = |round| {
        let text = |index| format!("<{index}> ").repeat(60);
        let line = |index| LogLine {
            at: at(1.0),
            replica: Replica::new("op", 0),
            text: text(index),
            unredacted: None,
            extent: Extent::Whole,
        };
        finished(Header { round, ..Header::default() }, (0..400).map(line).map(Event::Log))
    };
    let histories: Vec<History> = (0..40).map(run).collect();
    let page = html(&histories.iter().collect::<Vec<_>>(), "");
    assert!(page.len() < 5_000_000, "{}", page.len());
    assert_eq!(items(&data_of(&page)["scenarios"][0]["sides"][0]["runs"]).count(), 40);
}

#[test]
fn refusals_and_changed_fields_are_in_the_table_once_and_on_the_timeline() {
    let reply = |code, detail: Detail| Reply { code, detail: Some(detail.into()), ..Reply::default() };
    let write = |turn: u32| {
        let detail =
            Detail { changed: vec!["data.a".into(), "data.b".into()], version: Some(turn.into()), ..Detail::default() };
        request(turn.into(), "a", reply(200, detail))
    };
    let refused = request(9.0, "a", reply(422, Detail { message: "</script> is invalid".into(), ..Detail::default() }));
    let requests = (1..=3).map(write).chain([refused]).map(Event::Request);
    let timeline = timeline(&html(&[&finished(Header::default(), requests)], ""));

    let table = &timeline["requests"];
    let explained = items(&table["rows"]).map(|row| &table["explanations"][row[6].as_u64().unwrap() as usize]);
    let changed = "changed data.a, data.b";
    assert_eq!(explained.collect::<Vec<_>>(), [changed, changed, changed, "</script> is invalid"]);
    assert_eq!(items(&table["explanations"]).count(), 3);
    let lane = items(&timeline["lanes"]).find(|lane| lane["title"] == "op: details").unwrap();
    let labels: Vec<_> = items(&lane["chart"]["spans"]).map(|span| &span["label"]).collect();
    assert_eq!(labels, [changed, "</script> is invalid"]);
}
