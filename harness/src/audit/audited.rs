//! What was audited: one log, or two to compare.

use std::path::Path;

use super::{AuditError, Summary};
use crate::{
    history::{History, Side},
    report::{Results, RunResult},
};

/// The summaries that one command gives.
#[derive(Debug)]
pub enum Audited {
    One(Box<Summary>),
    /// Before and after a change.
    Two(Box<[Summary; 2]>),
}

impl Audited {
    /// Refuses two that have no columns in common.
    pub fn compare(before: Summary, after: Summary) -> Result<Self, AuditError> {
        let kind = |summary: &Summary| std::mem::discriminant(&summary.origin);
        if kind(&before) != kind(&after) || before.table.by != after.table.by {
            let message = "compare logs with logs, or scrapes with scrapes; if only one side has clients, give --by";
            return Err(AuditError::Usage(message.into()));
        }
        let mut both = [before, after];
        for (summary, side) in both.iter_mut().zip([Side::Before, Side::After]) {
            summary.notes.iter_mut().for_each(|note| note.insert_str(0, &format!("--{side}: ")));
            summary.history.iter_mut().for_each(|history| history.header.side = Some(side));
        }
        Ok(Self::Two(Box::new(both)))
    }

    fn summaries(&self) -> &[Summary] {
        match self {
            Self::One(summary) => std::slice::from_ref(summary),
            Self::Two(both) => &both[..],
        }
    }

    /// Skipped lines and notes, a line each.
    pub fn warnings(&self) -> Vec<String> {
        self.summaries().iter().flat_map(Summary::warnings).collect()
    }

    /// The requests that were kept for a budget or a timeline.
    pub fn histories(&self) -> Vec<&History> {
        self.summaries().iter().filter_map(|summary| summary.history.as_ref()).collect()
    }

    /// The verdicts, if there was a budget. Two logs are judged as `verify` judges two builds.
    pub fn verdicts(&self) -> Option<Results> {
        let judged = self.histories().into_iter().filter(|history| !history.checks.is_empty());
        let runs: Vec<_> = judged.map(|history| RunResult::from_history(history, Path::new(""))).collect();
        (!runs.is_empty()).then(|| Results::gather(runs))
    }
}
