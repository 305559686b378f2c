//! `report.html`: one file that needs no network. This side reduces histories to charts; the scripts only draw them.

mod calls;
mod chart;
mod evidence;
mod lives;
mod objects;
mod page;
mod table;
mod traffic;

use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};

use self::page::{Page, Timeline};
use super::{
    Results, RunResult,
    section::Section,
    text::{lines, one_line},
};
use crate::history::{HISTORY_FILE, History, load};

const STYLE: &str = include_str!("assets/style.css");
const BODY: &str = include_str!("assets/body.html");
const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("assets/basics.js"),
    include_str!("assets/charts.js"),
    include_str!("assets/pointer.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/tables.js"),
    include_str!("assets/page.js"),
);

/// How every page's title ends.
pub const TITLE_END: &str = " · kubefault</title>";

/// What the timelines of one page share, so that it stays under 5 MB.
const TIMELINE_BYTES: usize = 4_400_000;

/// The page for runs whose histories are in their folders. One is in memory at a time.
pub fn of_saved(results: &Results, command: &str) -> String {
    let page = Page::new(results, command, TIMELINE_BYTES, |run, room| match load(&run.artifacts.join(HISTORY_FILE)) {
        _ if run.artifacts.as_os_str().is_empty() => Timeline::without_history(run, "There is no history to draw."),
        Ok(history) => Timeline::fitting(run, &history, room),
        // The verdict is still worth showing.
        Err(error) => Timeline::without_history(run, &error.to_string()),
    });
    document(&page, results)
}

/// The page for histories that were never saved, such as those of audit logs. No two may have the same scenario,
/// side and round. If none has a check, the page gives no verdict.
pub fn of_histories(histories: &[&History], command: &str) -> String {
    let judged = histories.iter().any(|history| !history.checks.is_empty());
    let result = |history: &&History| {
        let mut run = RunResult::from_history(history, Path::new(""));
        run.checks.retain(|_| judged);
        run
    };
    let results = Results::gather(histories.iter().map(result).collect());
    let page = Page::new(&results, command, TIMELINE_BYTES, |run, room| {
        match histories.iter().find(|history| history.header == run.header) {
            Some(history) => Timeline::fitting(run, history, room),
            None => Timeline::without_history(run, "Its history is missing."),
        }
    });
    document(&page, &results)
}

fn document(page: &Page, results: &Results) -> String {
    // With no `<` in it, nothing in the data can end its element.
    let data = serde_json::to_string(page).unwrap_or_default().replace('<', "\\u003c");
    let title = match &Section::all(results)[..] {
        [only] => escape(only.name),
        all => format!("{} scenarios", all.len()),
    };
    let plain = if page.judged { lines(&results.terminal(false), escape, "\n") } else { String::new() };
    let hash = STANDARD.encode(Sha256::digest(SCRIPT));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{hash}'">
<link rel="icon" href="data:,">
<title>{title}{TITLE_END}
<style>{STYLE}</style>
</head>
<body>
<div id="plain"><p>The timeline needs scripts. If this server forbids them, download the file.</p><pre>{plain}</pre></div>
{BODY}<script id="data" type="application/json">{data}</script>
<script>{SCRIPT}</script>
</body>
</html>
"#
    )
}

/// For the content of an element.
fn escape(text: &str) -> String {
    one_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
