//! Output as lines, in bounded memory.
//!
//! A [`Splitter`] holds the line that is being printed. It hands that over at the newline, at the end of the output,
//! or early when it is flushed, and always says which of these it was and whether any of the line is lost.

use super::pump::Sink;

/// What a line has beyond this is lost.
const MAX_LINE_BYTES: usize = 1 << 20;

/// A line or the start of one, without its line ending.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub text: &'a str,
    pub end: LineEnd,
}

/// Why the text of a [`Line`] ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineEnd {
    Newline,
    /// The output ended without a newline.
    Closed,
    /// No more of it has been printed yet.
    Pending,
    /// It is too long. If a flush has handed over its start already, the text is empty: yet more has been lost.
    Cut,
}

/// Turns bytes into lines.
#[derive(Default)]
pub(crate) struct Splitter {
    partial: Vec<u8>,
    is_cut: bool,
    /// Whether the line has grown since it was last handed over.
    has_news: bool,
}

impl Splitter {
    /// Hands over each line that `bytes` finish.
    pub fn write(&mut self, mut bytes: &[u8], mut on_line: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.append(&bytes[..end]);
            self.end_line(LineEnd::Newline, &mut on_line);
            bytes = &bytes[end + 1..];
        }
        self.append(bytes);
    }

    /// Hands over what there is of an unfinished line, unless it has not grown since the last time.
    pub fn flush(&mut self, on_line: impl FnOnce(Line<'_>)) {
        if self.has_news {
            self.hand_over(LineEnd::Pending, on_line);
        }
    }

    /// Hands over a last line that has no newline.
    pub fn finish(&mut self, on_line: impl FnOnce(Line<'_>)) {
        if self.has_news || !self.partial.is_empty() {
            self.end_line(LineEnd::Closed, on_line);
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        let room = if self.is_cut { 0 } else { MAX_LINE_BYTES - self.partial.len() };
        self.partial.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.is_cut |= bytes.len() > room;
        self.has_news |= !bytes.is_empty();
    }

    fn end_line(&mut self, end: LineEnd, on_line: impl FnOnce(Line<'_>)) {
        if self.has_news || !self.is_cut {
            self.hand_over(end, on_line);
        }
        self.partial.clear();
        self.is_cut = false;
    }

    fn hand_over(&mut self, end: LineEnd, on_line: impl FnOnce(Line<'_>)) {
        let end = if self.is_cut { LineEnd::Cut } else { end };
        let text = String::from_utf8_lossy(self.partial.strip_suffix(b"\r").unwrap_or(&self.partial));
        // Half a character at the end would keep the start of a secret from being recognised.
        let may_split_a_character = matches!(end, LineEnd::Pending | LineEnd::Cut);
        let whole = text.strip_suffix(char::REPLACEMENT_CHARACTER).filter(|_| may_split_a_character);
        on_line(Line { text: whole.unwrap_or(&text), end });
        self.has_news = false;
        if self.is_cut {
            self.partial.clear();
        }
    }
}

/// Hands the text of each finished line to a callback.
pub(crate) struct Lines<F> {
    splitter: Splitter,
    on_line: F,
}

impl<F: FnMut(&str)> Lines<F> {
    pub fn new(on_line: F) -> Self {
        Self { splitter: Splitter::default(), on_line }
    }
}

impl<F: FnMut(&str)> Sink for Lines<F> {
    fn write(&mut self, bytes: &[u8]) {
        self.splitter.write(bytes, |line| (self.on_line)(line.text));
    }

    fn finish(&mut self) {
        self.splitter.finish(|line| (self.on_line)(line.text));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// What is handed over, with a flush or two after each chunk.
    fn split<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<(String, LineEnd)> {
        let mut seen = Vec::new();
        let mut note = |line: Line<'_>| seen.push((line.text.to_owned(), line.end));
        let mut splitter = Splitter::default();
        for chunk in chunks {
            splitter.write(chunk, &mut note);
            splitter.flush(&mut note);
            splitter.flush(&mut note);
        }
        splitter.finish(&mut note);
        seen
    }

    #[test]
    fn a_line_is_whole_up_to_the_limit_and_every_loss_beyond_it_is_told() {
        let longest = vec![b'x'; MAX_LINE_BYTES];
        let chunks = [&[&longest[..], b"\n", &longest, b"y"].concat()[..], b"z", b"\n", b"\xff\r\nend"];
        let lengths: Vec<_> = split(chunks).into_iter().map(|(text, end)| (text.len(), end)).collect();
        let expected = [
            (MAX_LINE_BYTES, LineEnd::Newline),
            (MAX_LINE_BYTES, LineEnd::Cut),
            (0, LineEnd::Cut),
            (3, LineEnd::Newline),
            (3, LineEnd::Pending),
            (3, LineEnd::Closed),
        ];
        assert_eq!(lengths, expected);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn neither_chunks_nor_flushes_change_the_lines(text in "(a|é|\n|\r\n){0,30}", chunk in 1..9usize) {
            let mut lines = text.lines().peekable();
            for (seen, end) in split(text.as_bytes().chunks(chunk)) {
                if end == LineEnd::Pending {
                    prop_assert!(lines.peek().unwrap().starts_with(&seen));
                } else {
                    prop_assert_eq!(lines.next(), Some(&*seen));
                }
            }
            prop_assert_eq!(lines.next(), None);
        }
    }
}
