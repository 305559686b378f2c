//! An external merge sort: sorted runs, in memory while they fit and then in a temporary file.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
};

use super::{Entry, entry::LARGEST};
use crate::audit::clock::Moment;

const BATCH: usize = 2 << 20;
const READ_AHEAD: usize = 32 << 10;

/// The order of entries.
type Key = (Moment, u64);

/// Entries in the order in which one thread met them.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    index: Vec<(Key, usize)>,
}

impl Batch {
    #[inline]
    pub fn push(&mut self, entry: &Entry<'_>) {
        self.index.push(((entry.head.at, entry.head.id), self.bytes.len()));
        entry.write(&mut self.bytes);
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= BATCH
    }

    /// Empties the batch into a run, with only the best entry of each request.
    pub fn sort(&mut self) -> Vec<u8> {
        // The stable sort is the faster one on input that is nearly in order.
        self.index.sort_by_key(|(key, _)| *key);
        let mut run = Vec::with_capacity(self.bytes.len());
        for request in self.index.chunk_by(|one, next| one.0 == next.0) {
            let entries = request.iter().filter_map(|(_, start)| Some((*start, Entry::read(&self.bytes[*start..])?)));
            if let Some((start, (_, size))) = entries.max_by_key(|(_, (entry, _))| entry.head.worth()) {
                run.extend_from_slice(&self.bytes[start..start + size]);
            }
        }
        self.bytes.clear();
        self.index.clear();
        run.shrink_to_fit();
        run
    }
}

struct Run {
    first: Key,
    /// The whole run, or nothing if it lies at `spilled` in the file.
    held: Vec<u8>,
    spilled: std::ops::Range<u64>,
}

/// All the entries of a log.
pub struct Runs {
    runs: Vec<Run>,
    /// How many more bytes may be held in memory.
    room: usize,
    /// It has no name, so it cannot outlive the process.
    file: Option<File>,
    file_size: u64,
}

impl Runs {
    /// Keeps up to `room` bytes in memory.
    pub fn new(room: usize) -> Self {
        Self { runs: Vec::new(), room, file: None, file_size: 0 }
    }

    /// Takes what [`Batch::sort`] made.
    pub fn add(&mut self, run: Vec<u8>) -> io::Result<()> {
        let Some((Entry { head, .. }, _)) = Entry::read(&run) else { return Ok(()) };
        let first = (head.at, head.id);
        if let Some(room) = self.room.checked_sub(run.len()) {
            self.room = room;
            self.runs.push(Run { first, held: run, spilled: 0..0 });
            return Ok(());
        }
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.file.insert(file).write_all(&run)?;
        let start = self.file_size;
        self.file_size += run.len() as u64;
        self.runs.push(Run { first, held: Vec::new(), spilled: start..self.file_size });
        Ok(())
    }

    /// Visits every entry, in the order of arrival. That order is the same each time.
    pub fn merge(&self, mut visit: impl FnMut(&Entry<'_>)) -> io::Result<()> {
        let reader = |run: &'_ Run| (0, run.spilled.clone());
        let mut places: Vec<_> = self.runs.iter().map(reader).collect();
        let mut buffers: Vec<Cow<'_, [u8]>> = self.runs.iter().map(|run| Cow::Borrowed(&run.held[..])).collect();
        let mut heap: BinaryHeap<_> =
            self.runs.iter().zip(0..).map(|(run, index)| Reverse((run.first, index))).collect();
        while let Some(mut least) = heap.peek_mut() {
            let index: usize = least.0.1;
            let (buffer, (start, unread)) = (&mut buffers[index], &mut places[index]);
            // Room for two, since the next entry's key is needed as well.
            if let Some(file) = self.file.as_ref().filter(|_| !unread.is_empty() && buffer.len() - *start < 2 * LARGEST)
            {
                let buffer = buffer.to_mut();
                buffer.drain(..std::mem::take(start));
                let (kept, wanted) = (buffer.len(), (unread.end - unread.start).min(READ_AHEAD as u64));
                buffer.resize(kept + wanted as usize, 0);
                file.read_exact_at(&mut buffer[kept..], unread.start)?;
                unread.start += wanted;
            }
            let (entry, size) = Entry::read(&buffer[*start..]).ok_or(io::ErrorKind::InvalidData)?;
            visit(&entry);
            *start += size;
            match Entry::read(&buffer[*start..]) {
                Some((next, _)) => least.0.0 = (next.head.at, next.head.id),
                None => {
                    *buffer = Cow::default();
                    PeekMut::pop(least);
                }
            }
        }
        Ok(())
    }
}
