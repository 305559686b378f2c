//! Files as people bring them, cut into chunks of records that any thread can parse.

mod documents;
mod files;
mod lines;
mod sniff;
mod yaml;

use std::{
    io::{self, Read},
    ops::Range,
};

pub use files::{Input, find};
pub use sniff::Layout;

use super::{AuditError, skipped::Flaw};

/// A longer line or event is skipped.
pub const LONGEST_RECORD: usize = 64 << 20;
/// Small enough to stay in a core's cache between reading and parsing.
const CHUNK: usize = 256 << 10;

/// Some whole records of one file.
#[derive(Default)]
pub struct Chunk {
    text: Vec<u8>,
    /// The line on which each record begins, and its place in `text` or the reason why it is not there.
    records: Vec<(u64, Result<Range<usize>, Flaw>)>,
    is_yaml: bool,
}

impl Chunk {
    /// Calls `visit` with the line and the JSON of each record.
    pub fn for_each(&self, mut visit: impl FnMut(u64, Result<&[u8], Flaw>)) {
        for (line, place) in &self.records {
            match place.clone().map(|place| &self.text[place]) {
                Ok(text) if self.is_yaml => visit(*line, yaml::to_json(text).as_deref().ok_or(Flaw::Damaged)),
                record => visit(*line, record),
            }
        }
    }

    /// Whether it holds so long a record that other threads should not read more of the kind meanwhile.
    pub fn is_oversized(&self) -> bool {
        self.text.capacity() > LONGEST_RECORD / 8
    }
}

/// Cuts one layout into records.
trait Splitter: Send {
    /// Puts the next records into `chunk`, which has none. Returns false at the end of the file.
    fn fill(&mut self, text: &mut Text, chunk: &mut Chunk) -> io::Result<bool>;
}

/// A file's text, uncompressed and in UTF-8.
struct Text {
    reader: Box<dyn Read + Send>,
    truncated: bool,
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

/// An open file.
pub struct Source {
    pub name: String,
    pub layout: Layout,
    /// What to call it if it turns out to hold no event.
    pub seems: String,
    /// Whether its beginning has a key that only audit events have.
    pub looks_like_a_log: bool,
    text: Text,
    splitter: Box<dyn Splitter>,
}

impl Source {
    /// Tells what `reader` holds, by its first bytes.
    pub fn new(name: &str, reader: Box<dyn Read + Send>) -> Result<Self, AuditError> {
        let (head, text) = sniff::decode(reader).map_err(AuditError::reading(name))?;
        let layout = Layout::of(&head);
        let splitter: Box<dyn Splitter> = match layout {
            Layout::Documents => Box::<documents::Documents>::default(),
            Layout::Yaml => Box::<yaml::Yaml>::default(),
            _ => Box::<lines::Lines>::default(),
        };
        let (seems, looks_like_a_log) = (sniff::describe(&head, layout), sniff::mentions_events(&head));
        Ok(Self { name: name.into(), layout, seems, looks_like_a_log, text, splitter })
    }

    /// Replaces `chunk` with the next records. Returns false if they are the last.
    pub fn read(&mut self, chunk: &mut Chunk) -> Result<bool, AuditError> {
        if chunk.is_oversized() {
            *chunk = Chunk::default();
        }
        chunk.records.clear();
        chunk.is_yaml = self.layout == Layout::Yaml;
        self.splitter.fill(&mut self.text, chunk).map_err(AuditError::reading(&self.name))
    }

    /// The whole text of a file that is no log.
    pub fn into_text(mut self) -> Result<String, AuditError> {
        let mut bytes = Vec::new();
        self.text.by_ref().take(1 << 30).read_to_end(&mut bytes).map_err(AuditError::reading(&self.name))?;
        if self.text.truncated {
            return Err(AuditError::reading(&self.name)(io::Error::other("the compressed data is damaged or cut off")));
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
