//! One record a line.

use std::io::{self, Read};

use memchr::memchr_iter;

use super::chunk::{CHUNK, Chunk, LONGEST_RECORD, Splitter, Text};
use crate::audit::skipped::Flaw;

#[derive(Default)]
pub struct Lines {
    /// How many lines have ended.
    ended: u64,
    /// The beginning of the next line.
    carried: Vec<u8>,
    /// Whether the next line is too long, and its beginning has been dropped.
    overlong: bool,
}

impl Splitter for Lines {
    fn fill(&mut self, text: &mut Text, chunk: &mut Chunk) -> io::Result<bool> {
        // The buffer keeps its length from one chunk to the next, which saves zeroing it.
        let buffer = &mut chunk.text;
        let (mut start, mut filled) = (0, self.carried.len());
        buffer.resize(buffer.len().max(filled), 0);
        buffer[..filled].copy_from_slice(&self.carried);
        while chunk.records.is_empty() {
            if self.overlong || filled > LONGEST_RECORD {
                (self.overlong, filled) = (true, 0);
            }
            buffer.resize(buffer.len().max(filled + CHUNK), 0);
            let read = read_fully(text, &mut buffer[filled..filled + CHUNK])?;
            for end in memchr_iter(b'\n', &buffer[filled..filled + read]).map(|at| filled + at) {
                chunk.records.push(self.end_line(start, end));
                start = end + 1;
            }
            filled += read;
            if read < CHUNK {
                let (line, last) = self.end_line(start, filled);
                chunk.records.push((line, if text.truncated { Err(Flaw::Truncated) } else { last }));
                return Ok(false);
            }
        }
        self.carried.clear();
        self.carried.extend_from_slice(&buffer[start..filled]);
        Ok(true)
    }
}

impl Lines {
    fn end_line(&mut self, start: usize, end: usize) -> (u64, Result<std::ops::Range<usize>, Flaw>) {
        self.ended += 1;
        let overlong = std::mem::take(&mut self.overlong) || end - start > LONGEST_RECORD;
        (self.ended, if overlong { Err(Flaw::TooLong) } else { Ok(start..end) })
    }
}

/// Falls short only at the end of the text.
fn read_fully(text: &mut Text, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match text.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
