//! Keeps credentials and Secret data out of text that is stored.
//!
//! A run has one [`Redactor`]. Text goes through it before it is cut or escaped, since a piece of a secret is not recognised.

use std::{
    borrow::Cow,
    fmt,
    ops::Range,
    sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard},
};

use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::escapes::{Escaping, Unescaped};

/// What stands in the place of a secret.
pub const REDACTED: &str = "[redacted]";

/// A shorter value, such as `true`, would blank out innocent text and give nothing away.
pub const SHORTEST_SECRET: usize = 6;

/// Fewer bytes at the end of a text are too often the start of a secret by chance.
const SHORTEST_START: usize = 3;

/// JSON web tokens, and private keys in base64 or in PEM: whole, without their end, or without their start.
static CREDENTIALS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let (begin, end) = ("-----BEGIN [A-Z ]*PRIVATE KEY-----", "-----END [A-Z ]*PRIVATE KEY-----");
    let shapes = [
        r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]*",
        "LS0tLS1CRUdJTiB(?:QUkl|SU0Eg|FQyBQ)[A-Za-z0-9+/=]+",
        &format!("{begin}(?s:.*?){end}"),
        &format!(r"{begin}.*(?:\n[ \t]*[A-Za-z0-9+/=]{{16,}}\r?)*"),
    ];
    Regex::new(&shapes.join("|")).ok()
});

/// It has no fixed start, which makes it slow to search for.
static END_OF_KEY: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?:[A-Za-z0-9+/=]+\r?\n[ \t]*)+-----END [A-Z ]*PRIVATE KEY-----").ok());

/// What stands for `secret` where equal secrets must stay equal.
///
/// It is a digest under a key that dies with the process, so no guess can be tried against it.
pub fn seal(secret: &str) -> String {
    static KEY: LazyLock<[u8; 32]> = LazyLock::new(rand::random);
    format!("{REDACTED} {}", hex::encode(&Sha256::new().chain_update(*KEY).chain_update(secret).finalize()[..8]))
}

/// Replaces known secrets, and anything shaped like a token or a key. Its clones learn together.
#[derive(Clone, Default)]
pub struct Redactor {
    /// In order.
    secrets: Arc<RwLock<Vec<String>>>,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Redactor")
    }
}

impl Redactor {
    /// Hides `secret` from now on, line by line, since logs arrive so.
    pub fn learn(&self, secret: &str) {
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET) {
            // A URL's query has a plus for a space.
            for spelling in [line.to_owned(), line.replace(' ', "+")] {
                if let Err(place) = secrets.binary_search(&spelling) {
                    secrets.insert(place, spelling);
                }
            }
        }
    }

    /// `text` without secrets.
    pub fn clean<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let shapes = CREDENTIALS.iter().chain(END_OF_KEY.iter().filter(|_| text.contains("-----END ")));
        let mut parts: Vec<_> = shapes.flat_map(|shape| shape.find_iter(text)).map(|found| found.range()).collect();
        parts.extend(self.known_in(text));
        if parts.is_empty() {
            return text.into();
        }
        parts.sort_by_key(|part| part.start);
        let (mut cleaned, mut done) = (String::new(), 0);
        for part in parts {
            // Parts that overlap are hidden as one.
            if part.start >= done {
                cleaned.extend([text.get(done..part.start).unwrap_or_default(), REDACTED]);
            }
            done = done.max(part.end);
        }
        (cleaned + text.get(done..).unwrap_or_default()).into()
    }

    /// Whether any key or value in `value` has something that [`Self::clean`] would take out.
    pub fn would_clean(&self, value: &Value) -> bool {
        let is_telling = |text: &str| self.clean(text) != text;
        match value {
            Value::Object(entries) => entries.iter().any(|(key, value)| is_telling(key) || self.would_clean(value)),
            Value::Array(items) => items.iter().any(|item| self.would_clean(item)),
            Value::String(text) => is_telling(text),
            other => is_telling(&other.to_string()),
        }
    }

    /// Cleans each text and number in `value`.
    pub fn clean_values(&self, value: &mut Value) {
        match value {
            Value::Object(entries) => entries.values_mut().for_each(|value| self.clean_values(value)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean_values(item)),
            Value::String(text) => *text = self.clean(text).into_owned(),
            Value::Number(_) if self.would_clean(value) => *value = REDACTED.into(),
            _ => {}
        }
    }

    /// Where `text` has a known secret: as it is, as in a URL, as in JSON, or as in JSON inside JSON.
    fn known_in(&self, text: &str) -> Vec<Range<usize>> {
        let secrets = self.known();
        let present = secrets.iter().filter(|secret| text.contains(*secret));
        let mut parts: Vec<_> = present
            .flat_map(|secret| text.match_indices(secret.as_str()))
            .map(|(at, one)| at..at + one.len())
            .collect();
        // No encoder escapes a letter or a digit, which rules most secrets out at little cost.
        let may_be_escaped = |secret: &&String| {
            let longest = secret.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|run| run.len());
            longest.is_some_and(|run| run.len() < secret.len() && text.contains(run))
        };
        let has_escapes = text.contains('%') || text.contains('\\');
        let suspects: Vec<_> = secrets.iter().filter(|secret| has_escapes && may_be_escaped(secret)).collect();
        if !suspects.is_empty() {
            let written = Unescaped::of(text);
            let once = written.without(Escaping::Json);
            let twice = once.as_ref().and_then(|once| once.without(Escaping::Json));
            for plain in [written.without(Escaping::Url), once, twice].iter().flatten() {
                parts.extend(suspects.iter().flat_map(|secret| plain.find(secret)));
            }
        }
        parts
    }

    fn known(&self) -> RwLockReadGuard<'_, Vec<String>> {
        self.secrets.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The start of a line, without secrets, and without a secret that begins in it and may go on.
    pub fn clean_start(&self, text: &str) -> String {
        let known = self.known().iter().filter_map(|secret| start_at_end(text, secret)).min();
        let before_word = text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c)).len();
        let token = text[before_word..].find("eyJ").map(|offset| before_word + offset);
        let Some(start) = known.into_iter().chain(token).min() else { return self.clean(text).into_owned() };
        // A whole secret may overlap the one that is cut, and is recognised only in the whole text.
        let before = self.clean(&text[..start]);
        let whole = self.clean(text);
        let agreed: String = before.chars().zip(whole.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
        format!("{agreed}{REDACTED}")
    }
}

/// Where the longest end of `text` begins that is also the start of `secret`.
fn start_at_end(text: &str, secret: &str) -> Option<usize> {
    let mut starts = text.len().saturating_sub(secret.len())..=text.len().checked_sub(SHORTEST_START)?;
    starts.find(|&start| text.get(start..).is_some_and(|end| secret.starts_with(end)))
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_secret_is_hidden_however_it_is_escaped(middle in "[ -~é😀]{0,12}") {
            let (redactor, secret) = (Redactor::default(), format!("QQQ{middle}ZZZ"));
            redactor.learn(&secret);
            let json = |text: &str| Value::from(text).to_string();
            let in_url = utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string();
            let in_units: String = secret.encode_utf16().map(|unit| match u8::try_from(unit) {
                Ok(plain) if plain.is_ascii_alphanumeric() => char::from(plain).to_string(),
                _ => format!("\\u{unit:04x}"),
            }).collect();
            for spelling in [secret.clone(), in_url.replace("%20", "+"), in_url, in_units] {
                prop_assert_eq!(redactor.clean(&format!("é {spelling} é")).into_owned(), "é [redacted] é");
            }
            prop_assert_eq!(redactor.clean(&json(&secret)).into_owned(), json(REDACTED));
            prop_assert_eq!(redactor.clean(&json(&json(&secret))).into_owned(), json(&json(REDACTED)));
        }
    }

    #[test]
    fn a_key_of_several_lines_is_hidden_whole_or_in_part() {
        let (begin, end) = ("-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----");
        let body = format!("{0}\n{0}", "Qk9EWQ+/".repeat(8));
        for key in [format!("{begin}\n{body}\nQQ==\n{end}"), format!("{begin}\n{body}"), format!("{body}\nQQ==\n{end}")]
        {
            assert_eq!(Redactor::default().clean(&format!("key: {key}\nnext line")), "key: [redacted]\nnext line");
        }
    }

    #[test]
    fn the_start_of_a_line_loses_only_what_may_be_a_secret() {
        let redactor = Redactor::default();
        ["correct horse battery", "quite correct"].into_iter().for_each(|secret| redactor.learn(secret));
        for (start, stored) in [
            ("é PANIC", "é PANIC"),
            ("é correct horse ba", "é [redacted]"),
            ("is quite correct hor", "is [redacted]"),
            ("Bearer eyJhbGciOiJSUzI1NiJ9.ey", "Bearer [redacted]"),
            ("", ""),
        ] {
            assert_eq!(redactor.clean_start(start), stored);
        }
    }

    #[test]
    fn hides_known_values_and_tokens_but_not_short_words() {
        let redactor = Redactor::default();
        ["hunter2", "hunter2-and-more", "true"].into_iter().for_each(|secret| redactor.learn(secret));
        let line = "true hunter2-and-more hunter2 Bearer eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln end";
        assert_eq!(redactor.clean(line), "true [redacted] [redacted] Bearer [redacted] end");
    }
}
