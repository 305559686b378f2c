//! Whether the runs of a bad and a good build prove a fix.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;

use super::RunResult;
use crate::history::{Side, Verdict};

/// What a `verify` showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// The bad build showed the bug every time, and the good build passed every time.
    Verified,
    /// The bad build passed.
    NotReproduced,
    /// The bad build showed the bug, and the good build failed too.
    NotFixed,
    /// A side disagreed with itself.
    Flaky,
    /// Set-up failed, or the bad build failed on other checks than those named.
    Inconclusive,
}

impl Outcome {
    pub(crate) fn verdict(self) -> Verdict {
        match self {
            Self::Verified => Verdict::Pass,
            Self::NotReproduced | Self::NotFixed | Self::Flaky => Verdict::Fail,
            Self::Inconclusive => Verdict::Inconclusive,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Verified => "verified",
            Self::NotReproduced => "not-reproduced",
            Self::NotFixed => "not-fixed",
            Self::Flaky => "flaky",
            Self::Inconclusive => "inconclusive",
        })
    }
}

/// The runs of one scenario on a bad and a good build.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[must_use = "a fix that was not verified does not fail the test by itself; call `assert_verified`"]
pub struct Verification {
    /// The scenario's name.
    pub name: String,
    /// What the runs show together.
    pub outcome: Outcome,
    /// Why, in a sentence.
    pub reason: String,
    /// The runs of the bad build.
    pub before: Vec<RunResult>,
    /// The runs of the good build.
    pub after: Vec<RunResult>,
}

impl Verification {
    pub(crate) fn new(name: impl Into<String>, before: Vec<RunResult>, after: Vec<RunResult>) -> Self {
        let (outcome, reason) = decide(&before, &after);
        Self { name: name.into(), outcome, reason, before, after }
    }

    /// For tests.
    ///
    /// # Panics
    ///
    /// Unless the outcome is [`Outcome::Verified`], with the reason, what each check saw and where the logs are.
    #[track_caller]
    pub fn assert_verified(&self) {
        assert!(self.outcome == Outcome::Verified, "{self}");
    }

    pub(super) fn sides(&self) -> [(Side, &[RunResult]); 2] {
        [(Side::Before, &self.before), (Side::After, &self.after)]
    }
}

fn decide(before: &[RunResult], after: &[RunResult]) -> (Outcome, String) {
    let count = |runs: &[RunResult], verdict| runs.iter().filter(|run| run.verdict == verdict).count();
    // A run that was inconclusive disagrees with nothing.
    let judged = before.iter().filter(|run| run.names(Verdict::Inconclusive).is_empty());
    let showings: BTreeSet<_> = judged.map(|run| (run.verdict, run.reproduces().is_ok())).collect();
    if showings.len() > 1 {
        let shown = before.iter().filter(|run| run.reproduces().is_ok()).count();
        return (Outcome::Flaky, format!("The bad build showed the bug in {shown} of {} runs.", before.len()));
    }
    let (passed, failed) = (count(after, Verdict::Pass), count(after, Verdict::Fail));
    if passed > 0 && failed > 0 {
        return (Outcome::Flaky, format!("The good build passed in {passed} of {} runs.", after.len()));
    }
    if before.is_empty() {
        return (Outcome::Inconclusive, "The bad build was not run.".into());
    }
    if count(before, Verdict::Pass) == before.len() {
        return (Outcome::NotReproduced, "The bad build passed every check.".into());
    }
    if let Some(reason) =
        before.iter().filter(|run| run.verdict != Verdict::Pass).find_map(|run| run.reproduces().err())
    {
        return (Outcome::Inconclusive, reason.to_string());
    }
    let names = |runs: &[RunResult], verdict| {
        let names: BTreeSet<&str> = runs.iter().flat_map(|run| run.names(verdict)).collect();
        names.into_iter().collect::<Vec<_>>().join(", ")
    };
    if failed > 0 {
        (Outcome::NotFixed, format!("The good build failed {}.", names(after, Verdict::Fail)))
    } else if after.is_empty() {
        (Outcome::Inconclusive, "The good build was not run.".into())
    } else if passed < after.len() {
        let unclear = names(after, Verdict::Inconclusive);
        (Outcome::Inconclusive, format!("The good build's run was inconclusive: {unclear}."))
    } else {
        let failed = names(before, Verdict::Fail);
        (Outcome::Verified, format!("The bad build failed {failed}, and the good build passed every check."))
    }
}
