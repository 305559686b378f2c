//! What an operator prints, on its way to the history and a log file.

use std::{
    fs::File,
    io::Write,
    path::Path,
    sync::{Mutex, PoisonError},
};

use super::OperatorError;
use crate::history::{Event, Extent, LogLine, Recorder, Replica};

/// What is kept of one replica's output, over all its lives.
const MOST_BYTES: usize = 16 << 20;
/// What a line costs in memory beyond its text.
const LINE_OVERHEAD: usize = 100;

/// The log of one replica.
pub struct Log {
    replica: Replica,
    recorder: Recorder,
    /// The file and the bytes left; `None` once they are spent.
    sink: Mutex<Option<(File, usize)>>,
}

impl Log {
    /// Makes `NAME-INDEX.log` in `folder`.
    pub fn create(folder: &Path, replica: Replica, recorder: Recorder) -> Result<Self, OperatorError> {
        let path = folder.join(format!("{}-{}.log", replica.name, replica.index));
        let file = File::create(&path).map_err(|cause| OperatorError::Log { path, cause })?;
        Ok(Self { replica, recorder, sink: Mutex::new(Some((file, MOST_BYTES))) })
    }

    pub fn add(&self, line: &str) {
        let mut sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((file, left)) = sink.as_mut() else { return };
        let at = self.recorder.now();
        // A full disk stops the history too, and that ends the run.
        let Some(rest) = left.checked_sub(line.len() + LINE_OVERHEAD) else {
            let _ = writeln!(file, "[kubefault keeps {} MiB of a log, and dropped the rest]", MOST_BYTES >> 20);
            *sink = None;
            return self.recorder.record(Event::LogOverflow { at, operator: self.replica.name.clone() });
        };
        *left = rest;
        let text = self.recorder.redact(line);
        let _ = file.write_all(format!("{text}\n").as_bytes());
        let unredacted = (text != line).then(|| line.to_owned());
        self.recorder.record(Event::Log(LogLine {
            at,
            replica: self.replica.clone(),
            text,
            unredacted,
            extent: Extent::Whole,
        }));
    }
}
