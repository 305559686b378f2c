//! What an operator prints, on its way to the history and a log file.
//!
//! Each life of a replica writes bytes to one [`Stream`], or to two where stdout and stderr come apart. A line is
//! recorded when it ends. A check must not miss a line that has no end yet, so the [`Log`] can also flush its streams.

use std::{
    fs::File,
    io::Write,
    path::Path,
    sync::{Arc, Mutex, Weak},
};

use super::error::OperatorError;
use crate::{
    history::{Event, Extent, KeyLines, LogLine, Recorder, Replica, Time},
    process::{Line, LineEnd, Sink, Splitter, lock},
};

/// What is kept of one replica's output, over all its lives.
const MOST_BYTES: usize = 16 << 20;
/// A line costs about 100 bytes of memory beyond its text.
const MOST_LINES: usize = 250_000;

/// The log of one replica.
pub struct Log {
    replica: Replica,
    recorder: Recorder,
    /// `None` once it is full.
    file: Mutex<Option<Kept>>,
    streams: Mutex<Vec<Weak<Mutex<OpenLine>>>>,
}

/// What has been kept of a log so far.
struct Kept {
    file: File,
    bytes: usize,
    lines: usize,
    key: KeyLines,
}

/// One stream of one life's output.
pub struct Stream {
    log: Arc<Log>,
    line: Arc<Mutex<OpenLine>>,
}

/// The line that a stream is in the middle of.
struct OpenLine {
    splitter: Splitter,
    /// When its last bytes came.
    printed: Time,
}

impl Log {
    /// Makes `NAME-INDEX.log` in `folder`.
    pub fn create(folder: &Path, replica: Replica, recorder: Recorder) -> Result<Self, OperatorError> {
        let path = folder.join(format!("{}-{}.log", replica.name, replica.index));
        let file = File::create(&path).map_err(|cause| OperatorError::Log { path, cause })?;
        let kept = Kept { file, bytes: 0, lines: 0, key: KeyLines::default() };
        Ok(Self { replica, recorder, file: Mutex::new(Some(kept)), streams: Mutex::default() })
    }

    /// A new way in.
    pub fn stream(self: &Arc<Self>) -> Stream {
        let line = Arc::new(Mutex::new(OpenLine { splitter: Splitter::default(), printed: Time::ZERO }));
        let mut streams = lock(&self.streams);
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&line));
        Stream { log: self.clone(), line }
    }

    /// Adds a line of the harness's own to the file. It is no part of the history, so no check takes it for the operator's.
    pub fn note(&self, text: &str) {
        let text = self.recorder.redact(text);
        tracing::info!("{}: {text}", self.replica);
        if let Some(Kept { file, .. }) = lock(&self.file).as_mut() {
            let _ = writeln!(file, "[kubefault: {text}]");
        }
    }

    /// Records each unfinished line that has grown since it was last recorded, at the time when it grew.
    pub fn flush(&self) {
        for stream in lock(&self.streams).iter().filter_map(Weak::upgrade) {
            let OpenLine { splitter, printed } = &mut *lock(&stream);
            splitter.flush(|line| self.add(line, Some(*printed)));
        }
    }

    /// `printed` is `None` for a line that ends now.
    fn add(&self, line: Line<'_>, printed: Option<Time>) {
        let mut budget = lock(&self.file);
        let Some(Kept { file, bytes, lines, key }) = budget.as_mut() else { return };
        let at = printed.unwrap_or_else(|| self.recorder.now());
        (*bytes, *lines) = (*bytes + line.text.len(), *lines + 1);
        if *bytes > MOST_BYTES || *lines > MOST_LINES {
            let limit =
                if *lines > MOST_LINES { format!("{MOST_LINES} lines") } else { format!("{} MiB", MOST_BYTES >> 20) };
            // A full disk stops the history too, and that ends the run.
            let _ = writeln!(file, "[kubefault keeps {limit} of a log, and dropped the rest]");
            *budget = None;
            return self.recorder.record(Event::LogOverflow { at, operator: self.replica.name.clone() });
        }
        let text = match line.end {
            LineEnd::Newline => self.recorder.redact(line.text),
            LineEnd::Closed | LineEnd::Pending | LineEnd::Cut => self.recorder.redact_start(line.text),
        };
        let text = key.clean(&text).into_owned();
        if !matches!(line.end, LineEnd::Pending) {
            key.pass(line.text);
        }
        let extent = match line.end {
            LineEnd::Newline | LineEnd::Closed => Extent::Whole,
            LineEnd::Pending => Extent::Unfinished,
            LineEnd::Cut => Extent::Cut,
        };
        let _ = match extent {
            Extent::Whole => file.write_all(format!("{text}\n").as_bytes()),
            Extent::Cut if !text.is_empty() => file.write_all(format!("{text}[kubefault cut this line]\n").as_bytes()),
            // The file gets each line once.
            Extent::Cut | Extent::Unfinished => Ok(()),
        };
        let unredacted = (text != line.text).then(|| line.text.to_owned());
        self.recorder.record(Event::Log(LogLine { at, replica: self.replica.clone(), text, unredacted, extent }));
    }
}

impl Sink for Stream {
    fn write(&mut self, bytes: &[u8]) {
        let mut open = lock(&self.line);
        if !bytes.is_empty() {
            open.printed = self.log.recorder.now();
        }
        open.splitter.write(bytes, |line| self.log.add(line, None));
    }

    fn finish(&mut self) {
        lock(&self.line).splitter.finish(|line| self.log.add(line, None));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::Header;

    fn log_in(folder: &Path) -> Arc<Log> {
        let recorder = Recorder::create(&folder.join("history"), Header::default()).unwrap();
        Arc::new(Log::create(folder, Replica::new("op", 0), recorder).unwrap())
    }

    fn recorded(log: &Log) -> Vec<(String, Extent)> {
        let as_printed = |line: &LogLine| (line.unredacted.as_ref().unwrap_or(&line.text).clone(), line.extent);
        log.recorder.read(|history| history.logs.iter().map(as_printed).collect())
    }

    #[test]
    fn an_unfinished_line_is_recorded_once_at_the_time_of_printing_and_again_when_it_ends() {
        let folder = tempfile::tempdir().unwrap();
        let log = log_in(folder.path());
        let mut stream = log.stream();
        stream.write(b"a PANIC");
        let printed_by = log.recorder.now();
        log.flush();
        log.flush();
        stream.write(b" indeed\n");
        log.flush();
        assert_eq!(recorded(&log), [("a PANIC".into(), Extent::Unfinished), ("a PANIC indeed".into(), Extent::Whole)]);
        assert!(log.recorder.read(|history| history.logs[0].at <= printed_by));
        assert_eq!(std::fs::read_to_string(folder.path().join("op-0.log")).unwrap(), "a PANIC indeed\n");
    }

    #[test]
    fn short_lines_are_kept_beyond_a_megabyte_and_the_cut_names_the_limit_that_was_reached() {
        let folder = tempfile::tempdir().unwrap();
        let log = log_in(folder.path());
        log.stream().write("line.\n".repeat(MOST_LINES + 1).as_bytes());
        let kept = std::fs::read_to_string(folder.path().join("op-0.log")).unwrap();
        assert_eq!(kept.lines().count(), MOST_LINES + 1);
        assert!(kept.ends_with("[kubefault keeps 250000 lines of a log, and dropped the rest]\n"));
        assert_eq!(log.recorder.read(|history| history.log_overflows.len()), 1);
    }

    #[test]
    fn half_a_secret_is_stored_neither_at_a_cut_nor_at_a_flush_nor_at_an_exit() {
        let folder = tempfile::tempdir().unwrap();
        let log = log_in(folder.path());
        log.recorder.conceal("hunter2-and-more");
        let mut stream = log.stream();
        stream.write(format!("{}hunter2-and-more\n", " ".repeat((1 << 20) - 10)).as_bytes());
        stream.write(b"the password is hunter2-an");
        log.flush();
        stream.finish();
        let extents: Vec<_> = recorded(&log).into_iter().map(|(_, extent)| extent).collect();
        assert_eq!(extents, [Extent::Cut, Extent::Unfinished, Extent::Whole]);
        for file in ["history", "op-0.log"] {
            let stored = std::fs::read_to_string(folder.path().join(file)).unwrap();
            assert!(stored.contains("the password is [redacted]") && !stored.contains("hunter2"));
        }
    }
}
