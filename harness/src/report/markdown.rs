//! `summary.md`: the evidence, to paste into a bug.

use indexmap::{IndexMap, IndexSet};

use super::{
    Results, RunResult,
    run::caveats,
    section::Section,
    tally::{Tally, check_names},
    text::{lines, one_line},
};
use crate::{
    check::counted,
    history::{Software, StepRecord},
};

/// A long `repeat` would bury the rest.
const MOST_STEPS: usize = 40;

pub fn summary(results: &Results, command: &str) -> String {
    let sections = Section::all(results);
    let mut text = String::new();
    if sections.len() != 1 {
        text += &format!("# kubefault: {}\n\n", results.verdict());
        let rows = sections.iter().map(|section| vec![escape(section.name), format!("**{}**", section.word)]);
        text += &table(&["Scenario", "Result"], rows);
    }
    text.extend(sections.iter().map(Section::render));
    if !command.is_empty() {
        let command = lines(command, one_line, "\n");
        let longest_run = command.split(|character| character != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        text += &format!("To repeat this:\n\n{fence}sh\n{command}\n{fence}\n\n");
    }
    text + concat!("Written by kubefault ", env!("CARGO_PKG_VERSION"), ".\n")
}

impl Section<'_> {
    fn render(&self) -> String {
        let incomplete = if self.runs().all(|run| run.complete) { "" } else { " (incomplete)" };
        let mut text = format!("## {}: {}{incomplete}\n\n", escape(self.name), self.word);
        if !self.reason.is_empty() {
            text += &format!("{}\n\n", escape(self.reason));
        }
        text + &self.facts() + &self.checks() + &self.software() + &self.steps()
    }

    fn facts(&self) -> String {
        let recorded = self.runs().map(|run| &run.header).filter(|header| !header.provider.is_empty());
        let Some(header) = recorded.min_by_key(|header| header.started) else {
            return String::new();
        };
        let mut text = String::new();
        for (label, fact) in
            [("Scenario", &header.description), ("Reference", &header.reference), ("File", &header.file)]
        {
            text.extend(fact.as_deref().map(|fact| format!("- {label}: {}\n", escape(fact))));
        }
        text.extend(caveats(self.runs()).iter().map(|caveat| format!("- {}\n", escape(caveat))));
        let started = header.started.strftime("%Y-%m-%d %H:%M UTC");
        let runs = counted(self.runs().count(), "run");
        text + &format!("- {runs} on the {} provider, from {started}\n\n", escape(&header.provider))
    }

    fn table(&self, first: &str, only: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
        let titles = self.columns.iter().map(|column| column.title().unwrap_or(only));
        table(&[first].into_iter().chain(titles).collect::<Vec<_>>(), rows)
    }

    fn row(&self, name: &str, cell: impl Fn(&[&RunResult]) -> String) -> Vec<String> {
        [escape(name)].into_iter().chain(self.columns.iter().map(|column| cell(&column.runs))).collect()
    }

    fn checks(&self) -> String {
        let cell = |name: &str, runs: &[&RunResult]| {
            let Some(tally) = Tally::of(name, runs.iter().copied()) else { return "no result".into() };
            let figures = tally.spread().unwrap_or_else(|| tally.figures().join("; "));
            let gap = if figures.is_empty() { "" } else { ": " };
            format!("**{}**{gap}{}<br>{}", tally.worst.verdict, escape(&figures), escape(&tally.worst.message))
        };
        let rows = check_names(self.runs()).into_iter().map(|name| self.row(name, |runs| cell(name, runs)));
        self.table("Check", "Result", rows)
    }

    fn software(&self) -> String {
        let distinct = |texts: IndexSet<String>| texts.into_iter().collect::<Vec<_>>().join("<br>");
        let describe = |software: &Software| match &software.digest {
            Some(digest) => format!("{}<br>{}", escape(&software.version), escape(digest)),
            None => escape(&software.version),
        };
        let programs: IndexSet<&str> = self.runs().flat_map(|run| &run.software).map(|one| &*one.name).collect();
        let programs = programs.into_iter().map(|name| {
            self.row(name, |runs| {
                let all = runs.iter().flat_map(|run| &run.software);
                distinct(all.filter(|one| one.name == name).map(describe).collect())
            })
        });
        let vars: IndexSet<&String> = self.runs().flat_map(|run| run.header.vars.keys()).collect();
        let vars = vars.into_iter().map(|name| {
            self.row(name, |runs| {
                let values = runs.iter().filter_map(|run| run.header.vars.get(name));
                distinct(values.map(|value| escape(&super::text::value(value))).collect())
            })
        });
        self.table("Software", "Version", programs) + &self.table("Var", "Value", vars)
    }

    /// Those of the run that got furthest. The turns of a `repeat` share a line of the file, and are shown once.
    fn steps(&self) -> String {
        let steps = self.runs().map(|run| &run.steps[..]).max_by_key(|steps| steps.len()).unwrap_or_default();
        let mut turns: IndexMap<Result<_, usize>, (&StepRecord, usize)> = IndexMap::new();
        for (index, step) in steps.iter().enumerate() {
            let written_inline = |(first, _): &(&StepRecord, usize)| first.label != step.label;
            let line = step
                .line
                .map(|line| (line, &step.included))
                .filter(|line| !turns.get(&Ok(*line)).is_some_and(written_inline));
            turns.entry(line.ok_or(index)).or_insert((step, 0)).1 += 1;
        }
        let mut text = String::new();
        for (number, (step, times)) in (1..).zip(turns.values().take(MOST_STEPS)) {
            let times = if *times > 1 { format!(" ({times} times)") } else { String::new() };
            text += &format!("{number}. {}{times}\n", escape(&step.label));
        }
        if turns.len() > MOST_STEPS {
            text += &format!("\n… and {} more.\n", turns.len() - MOST_STEPS);
        }
        if text.is_empty() { text } else { format!("Steps:\n\n{text}\n") }
    }
}

/// Nothing if there are no rows.
fn table(titles: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("| {} |\n|{}\n{rows}\n", titles.join(" | "), " --- |".repeat(titles.len()))
}

/// `text` as Markdown that shows just that text, on one line.
fn escape(text: &str) -> String {
    let line = |line: &str| {
        let mut escaped = String::new();
        for character in one_line(line).chars() {
            if "\\`*_[]<>|&~$#".contains(character) {
                escaped.push('\\');
            }
            escaped.push(character);
        }
        escaped
    };
    lines(text, line, "<br>")
}
