//! Tables and findings for a terminal. No line begins with text from a log, which a CI runner could take for a command.

use crate::{
    audit::{
        Audited, Key, Summary, compare, figures,
        findings::Finding,
        summary::Origin,
        table::{Counts, Rows},
    },
    check::counted,
    history::Name,
    report::for_log,
};

/// How much an overview shows.
pub const OVERVIEW_ROWS: usize = 10;
const OVERVIEW_FINDINGS: usize = 30;

pub fn render(audited: &Audited, most: usize) -> String {
    let sections = match audited {
        Audited::One(summary) => vec![
            Some(headline(summary)),
            summary.clients.as_ref().map(|clients| format!("Busiest clients\n{}", table(summary, clients, most))),
            Some(
                summary.clients.as_ref().map_or("", |_| "Busiest requests\n").to_owned()
                    + &table(summary, &summary.table, most),
            ),
            summary.findings.as_ref().map(|found| findings(found.iter().map(|finding| ("", finding)).collect())),
        ],
        Audited::Two(both) => {
            let [before, after] = &**both;
            vec![
                Some(format!("Before: {}After:  {}", headline(before), headline(after))),
                Some(comparison(before, after, most)),
                before.findings.as_ref().map(|_| findings(compare::fates(before, after))),
            ]
        }
    };
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn headline(summary: &Summary) -> String {
    let mut text = counted(summary.requests(), "request");
    if let Some(rate) = summary.rate(summary.requests()) {
        text += &format!(" in {} ({}/s)", figures::length(summary.length), figures::rate(rate));
    }
    match summary.origin {
        Origin::Logs { files, extent } => {
            text.extend(extent.map(|extent| format!(", from {} to {}", extent.from, extent.to)));
            text.extend((files > 1).then(|| format!(", in {files} files")));
        }
        Origin::Scrapes => text += ", with verbs as in audit logs: a PUT is an update, and a POST a create",
    }
    text.extend((summary.skipped.count > 0).then(|| format!("; {} skipped", counted(summary.skipped.count, "line"))));
    text + "\n"
}

fn rate(summary: &Summary, counts: Counts) -> String {
    summary.rate(counts.requests).map_or("-".into(), figures::rate)
}

/// `48+` if more may be no-ops.
fn noops(counts: Counts) -> String {
    match counts.noop() {
        None => "unknown".into(),
        Some(known) => format!("{known}{}", if counts.undecided > 0 { "+" } else { "" }),
    }
}

fn table(summary: &Summary, table: &Rows, most: usize) -> String {
    let of_scrapes = summary.origin == Origin::Scrapes;
    let rows = table.rows.iter().map(|row| {
        let Counts { requests, aborted, terminated, .. } = row.counts;
        let own = if of_scrapes { vec![aborted.to_string(), terminated.to_string()] } else { vec![noops(row.counts)] };
        ([vec![requests.to_string(), rate(summary, row.counts)], own].concat(), &row.cells[..])
    });
    let headings: &[_] =
        if of_scrapes { &["COUNT", "RATE/S", "ABORTED", "TERMINATED"] } else { &["COUNT", "RATE/S", "NO-OP"] };
    grid(headings, &table.by, rows, most)
}

fn comparison(before: &Summary, after: &Summary, most: usize) -> String {
    let changes = compare::changes(before, after);
    let rows = changes.iter().map(|change| {
        let share = match (change.before.requests, change.after.requests, change.rate) {
            (0, ..) => "new".into(),
            (_, 0, _) => "gone".into(),
            (was, _, by) => {
                by.zip(before.rate(was)).map_or("-".into(), |(by, was)| format!("{:+.0}%", 100.0 * by / was))
            }
        };
        let figures = vec![
            change.before.requests.to_string(),
            change.after.requests.to_string(),
            rate(before, change.before),
            rate(after, change.after),
            share,
            format!("{} → {}", noops(change.before), noops(change.after)),
        ];
        (figures, change.cells)
    });
    grid(&["BEFORE", "AFTER", "BEFORE/S", "AFTER/S", "CHANGE", "NO-OP"], &before.table.by, rows, most)
}

/// Figures to the right of their columns, and then the keys to the left of theirs.
fn grid<'a>(
    headings: &[&str],
    by: &[Key],
    rows: impl ExactSizeIterator<Item = (Vec<String>, &'a [Name])>,
    most: usize,
) -> String {
    let hidden = rows.len().saturating_sub(most);
    let header =
        headings.iter().map(|heading| heading.to_string()).chain(by.iter().map(|key| key.to_string().to_uppercase()));
    let shown = |cell: &Name| if cell.is_empty() { "-".into() } else { for_log(cell) };
    let body = rows.take(most).map(|(figures, cells)| figures.into_iter().chain(cells.iter().map(shown)).collect());
    let lines: Vec<Vec<String>> = [header.collect()].into_iter().chain(body).collect();
    // One very long name does not widen every row.
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count().min(100)).max().unwrap_or(0);
    let widths: Vec<usize> = (0..lines[0].len()).map(width).collect();
    let mut text = String::new();
    for line in &lines {
        let padded = line.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            if column < headings.len() { format!("  {cell:>width$}") } else { format!("  {cell:width$}") }
        });
        text += padded.collect::<String>().trim_end();
        text.push('\n');
    }
    text.extend((hidden > 0).then(|| format!("  … and {} more\n", hidden)));
    text
}

fn findings(found: Vec<(&str, &Finding)>) -> String {
    if found.is_empty() {
        return "Nothing looks wrong.\n".into();
    }
    // Each kind gets its share, so that a hundred hot loops hide no storm.
    let share = if found.len() <= OVERVIEW_FINDINGS { OVERVIEW_FINDINGS } else { 5 };
    let mut text = "What looks wrong\n".to_owned();
    for alike in found.chunk_by(|a, b| a.0 == b.0 && a.1.symptom == b.1.symptom) {
        for (fate, finding) in alike.iter().take(share) {
            let label = format!("{fate} {}", finding.symptom.kind());
            let [who, what] = [finding.who(), finding.what()].map(|text| for_log(&text));
            text += &format!("  {}: {who} {what}\n      {}\n", label.trim_start(), finding.when());
        }
        text.extend(
            (alike.len() > share).then(|| format!("  … and {} more such; --json has all\n", alike.len() - share)),
        );
    }
    text
}
