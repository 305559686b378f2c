//! YAML, cut into its documents and the items of its lists, so that each is parsed by itself.

use std::{io, path::Path};

use super::{
    chunk::{Chunk, LONGEST_RECORD, Splitter, Text},
    lines::Lines,
};
use crate::{audit::skipped::Flaw, scenario};

/// The keys that may follow the items of a list. Any other line stays with its item, and shows as damage.
const LIST_FIELDS: [&[u8]; 3] = [b"apiVersion:", b"kind:", b"metadata:"];

#[derive(Default)]
pub struct Yaml {
    lines: Lines,
    /// The record being read, and the line on which it began.
    record: Vec<u8>,
    began: u64,
    overlong: bool,
    part: Part,
}

/// The part of a document that the text is in.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Start,
    /// A mapping that is one record, unless a list of them turns up in it.
    Mapping,
    /// After `items:`.
    ListKey,
    /// A list whose dashes are in this column.
    List(usize),
    /// The keys after that list.
    Trailer,
}

impl Splitter for Yaml {
    fn fill(&mut self, text: &mut Text, chunk: &mut Chunk) -> io::Result<bool> {
        chunk.text.clear();
        let mut lines = Chunk::default();
        let more = self.lines.fill(text, &mut lines)?;
        lines.for_each(|number, line| match line {
            Ok(line) => self.step(number, line, chunk),
            Err(Flaw::TooLong) => self.overlong = true,
            Err(flaw) => {
                self.record.clear();
                chunk.records.push((number, Err(flaw)));
            }
        });
        if !more {
            self.finish(chunk);
        }
        Ok(more)
    }
}

impl Yaml {
    fn step(&mut self, number: u64, line: &[u8], chunk: &mut Chunk) {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let content = line.trim_ascii();
        let column = line.len() - line.trim_ascii_start().len();
        let is_item = content == b"-" || content.starts_with(b"- ");
        let is_remark = content.is_empty() || content.starts_with(b"#");
        self.part = match self.part {
            _ if line.starts_with(b"---") || line.starts_with(b"...") || line.starts_with(b"%") => {
                self.finish(chunk);
                Part::Start
            }
            part if is_remark => part,
            Part::Start | Part::ListKey if is_item => Part::List(column),
            Part::Start | Part::Mapping | Part::Trailer
                if column == 0 && matches!(content, b"items:" | b"records:" | b"\"items\":") =>
            {
                self.record.clear();
                Part::ListKey
            }
            Part::Start | Part::ListKey => Part::Mapping,
            Part::Trailer if column == 0 && !LIST_FIELDS.iter().any(|key| line.starts_with(key)) => Part::Mapping,
            Part::List(dashes) if is_item && column == dashes => {
                self.finish(chunk);
                self.part
            }
            Part::List(_) if LIST_FIELDS.iter().any(|key| line.starts_with(key)) => {
                self.finish(chunk);
                Part::Trailer
            }
            part => part,
        };
        if !matches!(self.part, Part::Mapping | Part::List(_)) || is_remark && self.record.is_empty() {
            return;
        }
        if self.record.is_empty() {
            self.began = number;
        }
        self.overlong |= self.record.len() + line.len() > LONGEST_RECORD;
        if !self.overlong {
            self.record.extend_from_slice(line);
            self.record.push(b'\n');
        }
    }

    fn finish(&mut self, chunk: &mut Chunk) {
        let (start, record) = (chunk.text.len(), std::mem::take(&mut self.record));
        if std::mem::take(&mut self.overlong) {
            chunk.records.push((self.began, Err(Flaw::TooLong)));
        } else if !record.is_empty() {
            chunk.text.extend(record);
            chunk.records.push((self.began, Ok(start..chunk.text.len())));
        }
    }
}

/// One record as JSON.
pub fn to_json(record: &[u8]) -> Option<Vec<u8>> {
    let documents = scenario::manifests(&String::from_utf8_lossy(record), Path::new("")).ok()?;
    serde_json::to_vec(&documents.first()?.1).ok()
}
