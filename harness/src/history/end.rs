//! Why a run ended.

use serde::{Deserialize, Serialize};

use super::{CheckResult, Verdict};

/// Why a run took no further step. A run that was killed has no end, and so no reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EndReason {
    /// Every step was taken.
    #[default]
    Completed,
    /// A check failed, and the run was to stop there.
    CheckFailed,
    /// A binary, a build or the cluster could not be had.
    SetUpFailed,
    /// A step failed, or a `wait` timed out.
    StepFailed,
    /// etcd or the apiserver died unasked.
    ClusterFailed,
    /// The history could not be written.
    Unwritable,
    /// The steps outlasted `--timeout`.
    TimedOut,
    /// A signal stopped it.
    Interrupted,
    /// The harness panicked.
    Panicked,
    /// The test that directed it dropped it, or one of its steps.
    Abandoned,
}

impl EndReason {
    /// The reason of a run of format 1, which told it only by the name of a result that has no window.
    pub(super) fn of_format_1(results: &[CheckResult]) -> Self {
        let told = |result: &CheckResult| match (&*result.name, result.window) {
            _ if result.verdict != Verdict::Inconclusive => None,
            (_, Some(_)) => result.message.contains("` timed out. ").then_some(Self::StepFailed),
            ("fault" | "clean-up" | "keep" | "control" | "proxy", None) => None,
            ("set-up", None) => Some(Self::SetUpFailed),
            ("cluster", None) => Some(Self::ClusterFailed),
            ("history", None) => Some(Self::Unwritable),
            ("timeout", None) => Some(Self::TimedOut),
            ("interrupted", None) => Some(Self::Interrupted),
            ("panic", None) => Some(Self::Panicked),
            ("unfinished" | "cancelled", None) => Some(Self::Abandoned),
            (_, None) => Some(Self::StepFailed),
        };
        results.iter().rev().find_map(told).unwrap_or_default()
    }
}
