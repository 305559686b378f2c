//! The end of a process's output, for error messages.
//!
//! Lines are kept whole and shortened only when they are shown, so that secrets can be redacted in between.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::lines::Lines;
use super::pump::Sink;
use super::sync::lock;

const TAIL_LINES: usize = 20;
const SHOWN_LINE_BYTES: usize = 2 << 10;
/// How far back a log file is read.
const FILE_SPAN: u64 = 1 << 20;

/// The last 20 lines of some output. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Recent(Arc<Mutex<VecDeque<String>>>);

impl Recent {
    /// Where one stream of the output goes.
    pub fn sink(&self) -> impl Sink + Send + use<> {
        let recent = self.clone();
        Lines::new(move |line: &str| recent.push(line))
    }

    /// The lines, at their full length.
    pub fn text(&self) -> String {
        lock(&self.0).make_contiguous().join("\n")
    }

    fn push(&self, line: &str) {
        let mut lines = lock(&self.0);
        let mut slot = if lines.len() == TAIL_LINES { lines.pop_front().unwrap_or_default() } else { String::new() };
        line.clone_into(&mut slot);
        lines.push_back(slot);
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
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(FILE_SPAN)))?;
    let mut bytes = Vec::new();
    file.take(FILE_SPAN).read_to_end(&mut bytes)?;
    let recent = Recent::default();
    let mut sink = recent.sink();
    sink.write(&bytes);
    sink.finish();
    Ok(recent.text())
}

/// `tail` with each long line cut short. A cut never falls inside a word, which might be a token.
pub(super) fn shortened(tail: &str) -> String {
    let shorten = |line: &str| {
        if line.len() <= SHOWN_LINE_BYTES {
            return line.to_owned();
        }
        let start = &line[..line.floor_char_boundary(SHOWN_LINE_BYTES)];
        format!("{}[…]", start.trim_end_matches(|c: char| c.is_alphanumeric() || "+/=_-.".contains(c)))
    };
    tail.split('\n').map(shorten).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_lines_are_shortened_and_between_words() {
        let tail = format!("short\ntoken: {}\nlast", "é".repeat(SHOWN_LINE_BYTES));
        assert_eq!(shortened(&tail), "short\ntoken: […]\nlast");
    }
}
