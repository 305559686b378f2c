//! Progress, on stderr.

use std::sync::Arc;

use super::note;
use crate::run::{OnProgress, Progress};

/// Shows what the runs are doing.
pub struct Display;

impl Display {
    pub fn new() -> Self {
        Self
    }

    pub fn listener(&self) -> OnProgress {
        Arc::new(|progress| match progress {
            Progress::Download(download) if download.finished => note(&format!("downloaded {}", download.what)),
            Progress::Run(label, phase) => note(&format!("- {}", format!("{label}: {phase}").escape_debug())),
            _ => {}
        })
    }

    /// Clears the screen of what was only for the moment.
    pub fn finish(&self) {}
}
