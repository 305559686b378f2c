//! The text of a file, and the chunks of records that it is cut into.

use std::{
    io::{self, Read},
    ops::Range,
};

use crate::audit::skipped::Flaw;

/// A longer line or event is skipped.
pub const LONGEST_RECORD: usize = 64 << 20;
/// Small enough to stay in a core's cache between reading and parsing.
pub const CHUNK: usize = 256 << 10;

type ToJson = fn(&[u8]) -> Option<Vec<u8>>;

/// Some whole records of one file.
#[derive(Default)]
pub struct Chunk {
    pub(super) text: Vec<u8>,
    /// The line on which each record begins, and its place in `text` or the reason why it is not there.
    pub(super) records: Vec<(u64, Result<Range<usize>, Flaw>)>,
    /// Turns a record into JSON, unless it is that already.
    pub(super) to_json: Option<ToJson>,
}

impl Chunk {
    /// Calls `visit` with the line and the JSON of each record.
    pub fn for_each(&self, mut visit: impl FnMut(u64, Result<&[u8], Flaw>)) {
        for (line, place) in &self.records {
            match (place.clone().map(|place| &self.text[place]), self.to_json) {
                (Ok(text), Some(to_json)) => visit(*line, to_json(text).as_deref().ok_or(Flaw::Damaged)),
                (record, _) => visit(*line, record),
            }
        }
    }

    /// Whether it holds so long a record that other threads should not read more of the kind meanwhile.
    pub fn is_oversized(&self) -> bool {
        self.text.capacity() > LONGEST_RECORD / 8
    }
}

/// Cuts one layout into records.
pub trait Splitter: Send {
    /// Puts the next records into `chunk`, which has none. Returns false at the end of the file.
    fn fill(&mut self, text: &mut Text, chunk: &mut Chunk) -> io::Result<bool>;
}

/// A file's text, uncompressed and in UTF-8.
pub struct Text {
    pub(super) reader: Box<dyn Read + Send>,
    pub(super) truncated: bool,
}

impl Read for Text {
    /// Damaged compression ends the text, since all that came before it is good.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
        if self.truncated {
            return Ok(0);
        }
        match self.reader.read(buffer) {
            Err(error) if matches!(error.kind(), UnexpectedEof | InvalidData | InvalidInput) => {
                self.truncated = true;
                Ok(0)
            }
            read => read,
        }
    }
}
