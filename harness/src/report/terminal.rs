//! Results for a terminal. No line begins with a user's text, which a CI runner could take for a command.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    time::Duration,
};

use super::{
    Results, RunResult, Verification,
    results::by_name,
    run::caveats,
    section::Section,
    tally::{Tally, check_names},
    text::{for_log, lines},
};
use crate::{
    check::counted,
    history::{Verdict, seconds},
};

/// Renders results, with or without ANSI colours.
#[derive(Clone, Copy)]
pub struct Terminal {
    pub colour: bool,
}

impl Terminal {
    fn results(self, results: &Results) -> String {
        let plain = by_name(&results.runs).into_values().map(|runs| self.runs(&runs));
        let blocks: Vec<String> = plain.chain(results.verifications.iter().map(|one| self.verification(one))).collect();
        let mut counts = BTreeMap::new();
        for section in Section::all(results).into_iter().take(blocks.len()) {
            *counts.entry((section.verdict, section.word)).or_insert(0) += 1;
        }
        let counts: Vec<String> =
            counts.iter().map(|((verdict, word), count)| self.paint(*verdict, format!("{count} {word}"))).collect();
        let colon = if counts.is_empty() { "" } else { ": " };
        let missing = results.stand_in.as_ref().map(|run| self.runs(&[run]));
        let partial = missing.as_ref().map(|_| self.paint(Verdict::Inconclusive, "; others are missing"));
        let total = counted(blocks.len(), "scenario");
        let total = format!("{total}{colon}{}{}\n", counts.join(", "), partial.unwrap_or_default());
        blocks.into_iter().chain(missing).chain([total]).collect::<Vec<_>>().join("\n")
    }

    /// The runs of one scenario.
    pub fn runs(self, runs: &[&RunResult]) -> String {
        let Some(first) = runs.first() else { return String::new() };
        let verdict = Verdict::of_all(runs.iter().map(|run| run.verdict));
        let side = first.side.map_or(String::new(), |side| format!("{side}, "));
        let mut text = self.heading(verdict, verdict, &first.name, &format!("{side}{}", extent(runs)));
        for name in check_names(runs.iter().copied()) {
            if let Some(tally) = Tally::of(name, runs.iter().copied()) {
                text += &self.check("  ", &format!("{}: ", for_log(name)), &tally);
            }
        }
        let worst = runs.iter().rev().max_by_key(|run| run.verdict).unwrap_or(first);
        text + &self.caveats(runs) + &self.logs(worst)
    }

    pub fn verification(self, verification: &Verification) -> String {
        let Verification { name, outcome, reason, before, after } = verification;
        let all: Vec<&RunResult> = before.iter().chain(after).collect();
        let mut text = self.heading(outcome.verdict(), outcome, name, &extent(&all));
        text += &format!("  {}\n", for_log(reason));
        for name in check_names(all.iter().copied()) {
            text += &format!("  - {}\n", self.styled("1", for_log(name)));
            for (side, runs) in verification.sides() {
                text += &match Tally::of(name, runs) {
                    Some(tally) => self.check(&format!("    {side:6}  "), "", &tally),
                    None => format!("    {side:6}  {}\n", self.styled("2", "no result")),
                };
            }
        }
        text += &self.caveats(&all);
        let odd_before = before.iter().find(|run| run.reproduces().is_err()).or(before.first());
        let odd_after = after.iter().rev().max_by_key(|run| run.verdict);
        text.extend(odd_before.into_iter().chain(odd_after).map(|run| self.logs(run)));
        text
    }

    fn heading(self, verdict: Verdict, word: impl Display, name: &str, extent: &str) -> String {
        let word = self.paint(verdict, word.to_string().to_uppercase());
        format!("{word} {} {}\n", self.styled("1", for_log(name)), self.styled("2", format!("({extent})")))
    }

    fn check(self, lead: &str, label: &str, tally: &Tally<'_>) -> String {
        let next_line = format!("\n{:width$}│ ", "", width = lead.len() + 6);
        let message = lines(&tally.worst.message, for_log, &next_line);
        let spread = tally.spread().map_or(String::new(), |spread| format!("{next_line}{}", for_log(&spread)));
        format!("{lead}{}  {label}{message}{spread}\n", self.paint(tally.worst.verdict, tally.worst.verdict))
    }

    fn caveats(self, runs: &[&RunResult]) -> String {
        caveats(runs.iter().copied())
            .iter()
            .map(|caveat| format!("  {}\n", self.styled("2", for_log(caveat))))
            .collect()
    }

    fn logs(self, run: &RunResult) -> String {
        if run.artifacts.as_os_str().is_empty() {
            return String::new();
        }
        format!("  {}\n", self.styled("2", format!("logs: {}", for_log(&run.artifacts.to_string_lossy()))))
    }

    /// `text` in the colour of `verdict`.
    pub fn paint(self, verdict: Verdict, text: impl Display) -> String {
        let style = match verdict {
            Verdict::Pass => "1;32",
            Verdict::Inconclusive => "1;33",
            Verdict::Fail => "1;31",
        };
        self.styled(style, text)
    }

    fn styled(self, style: &str, text: impl Display) -> String {
        if self.colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_string() }
    }
}

/// `3 runs, 41.2 s`.
fn extent(runs: &[&RunResult]) -> String {
    let time = seconds(Duration::try_from_secs_f64(runs.iter().map(|run| run.seconds).sum()).unwrap_or_default());
    if runs.len() == 1 { time } else { format!("{}, {time}", counted(runs.len(), "run")) }
}

impl Results {
    /// The text for stdout, ending in a line break.
    pub fn terminal(&self, colour: bool) -> String {
        Terminal { colour }.results(self)
    }
}

impl fmt::Display for RunResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Terminal { colour: false }.runs(&[self]).trim_end())
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Terminal { colour: false }.verification(self).trim_end())
    }
}
