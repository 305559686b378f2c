//! Output as lines, in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::lock;
use super::pump::Sink;

const MAX_LINE_BYTES: usize = 16 * 1024;
const TAIL_LINES: usize = 20;

/// Hands each line to a callback, without its line ending. What a line has beyond 16 KiB is dropped.
pub(crate) struct Lines<F> {
    partial: Vec<u8>,
    on_line: F,
}

impl<F: FnMut(&str)> Lines<F> {
    pub fn new(on_line: F) -> Self {
        Self { partial: Vec::new(), on_line }
    }

    fn append(&mut self, bytes: &[u8]) {
        let room = MAX_LINE_BYTES - self.partial.len();
        self.partial.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn emit(&mut self) {
        (self.on_line)(&String::from_utf8_lossy(self.partial.strip_suffix(b"\r").unwrap_or(&self.partial)));
        self.partial.clear();
    }
}

impl<F: FnMut(&str)> Sink for Lines<F> {
    fn write(&mut self, mut bytes: &[u8]) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.append(&bytes[..end]);
            self.emit();
            bytes = &bytes[end + 1..];
        }
        self.append(bytes);
    }

    fn finish(&mut self) {
        if !self.partial.is_empty() {
            self.emit();
        }
    }
}

/// The last 20 lines that were pushed. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Recent(Arc<Mutex<VecDeque<String>>>);

impl Recent {
    pub fn push(&self, line: &str) {
        let mut lines = lock(&self.0);
        let mut slot = if lines.len() == TAIL_LINES { lines.pop_front().unwrap_or_default() } else { String::new() };
        line.clone_into(&mut slot);
        lines.push_back(slot);
    }

    pub fn text(&self) -> String {
        lock(&self.0).make_contiguous().join("\n")
    }
}

/// Where the end of a process's output is found.
pub(super) enum Tail {
    Memory(Recent),
    File(PathBuf),
}

impl Tail {
    pub fn text(&self) -> String {
        match self {
            Self::Memory(recent) => recent.text(),
            Self::File(path) => end_of(path).unwrap_or_else(|cause| format!("cannot read {}: {cause}", path.display())),
        }
    }
}

fn end_of(path: &Path) -> io::Result<String> {
    let span = (TAIL_LINES * MAX_LINE_BYTES) as u64;
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(span)))?;
    let mut bytes = Vec::new();
    file.take(span).read_to_end(&mut bytes)?;
    let recent = Recent::default();
    let mut lines = Lines::new(|line: &str| recent.push(line));
    lines.write(&bytes);
    lines.finish();
    Ok(recent.text())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(bytes: &[u8], chunk: usize) -> Vec<String> {
        let mut seen = Vec::new();
        let mut lines = Lines::new(|line: &str| seen.push(line.to_owned()));
        bytes.chunks(chunk).for_each(|chunk| lines.write(chunk));
        lines.finish();
        seen
    }

    #[test]
    fn cuts_long_lines_and_survives_bad_text() {
        let bytes = [&[b'x'; 100_000][..], b"\n\n\xff\r\nlast"].concat();
        assert_eq!(split(&bytes, 4096), ["x".repeat(MAX_LINE_BYTES).as_str(), "", "\u{fffd}", "last"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn chunk_boundaries_do_not_matter(text in "(a|é|\n|\r\n){0,30}", chunk in 1..9usize) {
            prop_assert_eq!(split(text.as_bytes(), chunk), text.lines().collect::<Vec<_>>());
        }
    }
}
