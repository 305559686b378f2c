//! A table as CloudWatch Logs Insights, Splunk and Azure export it, read as one JSON object for each row.

use std::io::{self, Cursor, Read};

use csv::{ByteRecord, Reader, ReaderBuilder, Trim};
use serde_json::{Map, Value};

use super::chunk::Text;

/// A table of events has one of these columns: the whole event, or its id.
const COLUMNS: [&str; 6] = ["@message", "message", "_raw", "log_s", "auditID", "AuditId"];
const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];

/// What parts the columns, if `first_line` is the header of a table of events.
pub fn delimiter(first_line: &[u8]) -> Option<u8> {
    let is_known = |cell: &[u8]| COLUMNS.contains(&String::from_utf8_lossy(cell).trim_matches([' ', '"']));
    let parts = |delimiter: &u8| first_line.split(|byte| byte == delimiter).any(is_known);
    DELIMITERS.into_iter().find(parts).filter(|_| !first_line.starts_with(b"{") && !first_line.starts_with(b"["))
}

/// The rows of a table as JSON lines. Each is on the line on which it began, so that a message can name that.
pub struct Rows {
    table: Reader<Text>,
    row: ByteRecord,
    lines: u64,
    unread: Cursor<Vec<u8>>,
}

impl Rows {
    pub fn new(text: Text, delimiter: u8) -> Self {
        let table = ReaderBuilder::new().delimiter(delimiter).flexible(true).trim(Trim::All).from_reader(text);
        Self { table, row: ByteRecord::new(), lines: 1, unread: Cursor::default() }
    }

    /// `None` after the last.
    fn next_row(&mut self) -> io::Result<Option<Vec<u8>>> {
        if !self.table.read_byte_record(&mut self.row)? {
            return if self.table.get_ref().truncated { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(None) };
        }
        let line = self.row.position().map_or(0, csv::Position::line).max(self.lines + 1);
        let mut text: String = (std::mem::replace(&mut self.lines, line)..line).map(|_| '\n').collect();
        let header = self.table.byte_headers()?;
        if self.row.iter().all(<[u8]>::is_empty) {
            // It is read as a blank line.
        } else if header.len() == self.row.len() {
            let decoded = |cell| String::from_utf8_lossy(cell).into_owned();
            let cells = header.iter().zip(&self.row).filter(|(_, cell)| !cell.is_empty());
            let cells: Map<_, _> = cells.map(|(name, cell)| (decoded(name), decoded(cell).into())).collect();
            text += &Value::from(cells).to_string();
        } else {
            // The row is damaged, and so is this JSON.
            text.push('{');
        }
        Ok(Some(text.into()))
    }
}

impl Read for Rows {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            self.unread = Cursor::new(self.next_row()?.unwrap_or_default());
        }
        self.unread.read(buffer)
    }
}
