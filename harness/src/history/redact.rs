//! Keeps credentials and Secret data out of text that is stored.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use sha2::{Digest, Sha256};

/// What stands in the place of a secret.
pub const REDACTED: &str = "[redacted]";

/// A shorter value, such as `true`, would blank out innocent text and give nothing away.
const SHORTEST_SECRET: usize = 6;

/// Fewer bytes at the end of a text are too often the start of a secret by chance.
const SHORTEST_START: usize = 3;

/// JSON web tokens, and private keys in PEM on one line or in base64.
static CREDENTIALS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let key = r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*|LS0tLS1CRUdJTiB(?:QUkl|SU0Eg|FQyBQ)[A-Za-z0-9+/=]+";
    Regex::new(&format!(r"eyJ[A-Za-z0-9_-]{{8,}}\.eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]*|{key}")).ok()
});

/// What stands for `secret` where equal secrets must stay equal.
///
/// It is a digest under a key that dies with the process, so no guess can be tried against it.
pub fn seal(secret: &str) -> String {
    static KEY: LazyLock<[u8; 32]> = LazyLock::new(rand::random);
    format!("{REDACTED} {}", hex::encode(&Sha256::new().chain_update(*KEY).chain_update(secret).finalize()[..8]))
}

/// Replaces known secrets, and anything shaped like a token or a key.
#[derive(Debug, Default)]
pub struct Redactor {
    /// Longest first, so that no secret hides only a part of another.
    secrets: Vec<String>,
}

impl Redactor {
    /// Hides `secret` from now on, line by line, since logs arrive so.
    pub fn learn(&mut self, secret: &str) {
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET) {
            let order = |known: &String| (line.len(), line).cmp(&(known.len(), known));
            if let Err(place) = self.secrets.binary_search_by(order) {
                self.secrets.insert(place, line.to_owned());
            }
        }
    }

    /// `text` without secrets.
    pub fn clean<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = CREDENTIALS.as_ref().map_or(Cow::Borrowed(text), |shapes| shapes.replace_all(text, REDACTED));
        for secret in &self.secrets {
            if text.contains(secret) {
                text = text.replace(secret, REDACTED).into();
            }
        }
        text
    }

    /// The start of a line, without secrets, and without a secret that begins in it and may go on.
    pub fn clean_start(&self, text: &str) -> String {
        let known = self.secrets.iter().filter_map(|secret| start_at_end(text, secret));
        let before_word = text.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c)).len();
        let token = text[before_word..].find("eyJ").map(|offset| before_word + offset);
        let Some(start) = known.chain(token).min() else { return self.clean(text).into_owned() };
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
    use super::*;

    #[test]
    fn the_start_of_a_line_loses_only_what_may_be_a_secret() {
        let mut redactor = Redactor::default();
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
        let mut redactor = Redactor::default();
        ["hunter2", "hunter2-and-more", "true"].into_iter().for_each(|secret| redactor.learn(secret));
        let line = "true hunter2-and-more hunter2 Bearer eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln end";
        assert_eq!(redactor.clean(line), "true [redacted] [redacted] Bearer [redacted] end");
    }
}
