//! `report.html` in a real browser. These need `chromium` on PATH.

mod chromium;

use std::fs;

use serde_json::{Value, json};

use self::chromium::Chromium;
use crate::{
    reports::{HOSTILE, fixture},
    support::Sandbox,
};

const RATE_CHART: &str = ".check .cell.fail .chart";

fn history(side: &str) -> String {
    fs::read_to_string(fixture().join(format!("quiet-locks/{side}/history.jsonl"))).unwrap()
}

/// The figures in a text such as `12 of 80 requests`.
fn figures(text: &str) -> Vec<f64> {
    text.split(' ').filter_map(|word| word.parse().ok()).collect()
}

#[test]
#[ignore = "needs chromium"]
fn the_page_loads_filters_and_zooms() {
    let sandbox = Sandbox::new();
    sandbox.kubefault(&["report", fixture().to_str().unwrap(), "--out", "out"]).exits(0);
    let mut tab = Chromium::open(&sandbox.path("out/report.html"));

    assert_eq!(tab.text("h1"), "✓ verifiedquiet-locks");
    assert_eq!(tab.texts(".side"), ["Before✕ faillease=15s/10s/1s", "After✓ passlease=60s/35s/10s"]);
    let drawn = tab.texts(".chart text");
    for label in ["17 requests, 2.83/s", "limit 1/s", "limit 64 MiB", "service-ca/0", "running"] {
        assert!(drawn.iter().any(|text| text == label), "{label} is not in {drawn:?}");
    }
    assert_eq!(tab.eval("document.querySelector('.excess').getBBox().height > 20"), true);

    filters(&mut tab);
    zooms(&mut tab);
    explains(&mut tab);

    let background = "getComputedStyle(document.documentElement).backgroundColor";
    let first = tab.eval(background);
    tab.click("#theme");
    assert_ne!(tab.eval(background), first);
    assert_eq!(tab.complaints, [] as [Value; 0]);
}

fn filters(tab: &mut Chromium) {
    let is_request = |line: &&str| line.starts_with(r#"{"request":"#);
    let count = |side, text| history(side).lines().filter(is_request).filter(|line| line.contains(text)).count();
    let all = count("before", "") + count("after", "");
    tab.click("#tab-requests");
    assert_eq!(tab.texts("tbody tr").len(), all);

    tab.press("/");
    tab.type_text("UPDATE -after");
    let updates = count("before", r#""verb":"update""#);
    assert_eq!(tab.text("#table-note"), format!("{updates} of {all} requests"));
    assert_eq!(tab.texts("tbody td:nth-child(4)"), vec!["update"; updates]);
}

/// By mouse, by key and by button. The table follows.
fn zooms(tab: &mut Chromium) {
    let state = |tab: &mut Chromium| (figures(&tab.text("#range"))[0], figures(&tab.text("#table-note"))[0]);
    let (home, axis) = (state(tab), tab.text(".head .chart"));

    tab.mouse("mousePressed", RATE_CHART, 0.5);
    tab.mouse("mouseMoved", RATE_CHART, 0.75);
    tab.mouse("mouseReleased", RATE_CHART, 0.75);
    let dragged = state(tab);
    assert!((dragged.0 / home.0 - 0.25).abs() < 0.01 && 0.0 < dragged.1 && dragged.1 < home.1, "{dragged:?} {home:?}");
    assert_ne!(tab.text(".head .chart"), axis);

    tab.press("-");
    assert!((state(tab).0 / home.0 - 0.5).abs() < 0.01);
    tab.click("#zoom-reset");
    assert_eq!((state(tab), tab.text(".head .chart")), (home, axis));
}

/// Under the pointer, and under the arrow keys.
fn explains(tab: &mut Chromium) {
    tab.mouse("mouseMoved", RATE_CHART, 0.6);
    tab.until("document.querySelector('#tooltip:not([hidden])')?.textContent.includes('limit 1/s')");
    tab.press("Escape");
    assert_eq!(tab.text("#tooltip:not([hidden])"), "");

    tab.eval("document.querySelector('.chart[aria-label=faults]').focus()");
    tab.press("ArrowRight");
    let reading = tab.text("#tooltip:not([hidden])");
    assert!(reading.starts_with("faults at") && reading.contains("fired 3 times"), "{reading}");
}

#[test]
#[ignore = "needs chromium"]
fn hostile_text_stays_text_and_a_killed_run_says_so() {
    let sandbox = Sandbox::new();
    let (hostile, whole) = (json!(HOSTILE).to_string(), history("before"));
    let names = ["quiet-locks", "quiet-writes", "service-ca", "15s/10s/1s", "campaigning"];
    let renamed = names.iter().fold(whole.clone(), |text, name| text.replace(name, hostile.trim_matches('"')));
    sandbox.write("runs/hostile/history.jsonl", renamed);
    sandbox.write("runs/killed/history.jsonl", &whole[..whole.len() * 3 / 4]);
    sandbox.kubefault(&["report", "runs"]).exits(3);
    let mut tab = Chromium::open(&sandbox.path("runs/report.html"));

    let shown = HOSTILE.replace('\x1b', r"\x1b").replace('\0', r"\x00");
    for selector in ["h1", "nav", ".check .title", ".message", "#footer"] {
        assert!(tab.text(selector).contains(&shown), "{selector}");
    }
    for table in ["totals", "requests", "log", "steps", "versions"] {
        tab.click(&format!("#tab-{table}"));
        assert!(tab.text("tbody").contains(&shown), "{table}");
    }
    assert_eq!(tab.eval("document.scripts.length"), 2);

    tab.click("nav a:last-of-type");
    tab.until("document.querySelector('h1').textContent.endsWith('quiet-locks')");
    assert!(tab.text(".notice").starts_with("Incomplete"));
    assert_eq!(tab.complaints, [] as [Value; 0]);
}
