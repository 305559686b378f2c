//! Keeps users' text from acting as anything but text.

/// `text` with its control characters spelt out, line breaks too.
pub fn one_line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => shown.push(' '),
            '\n' => shown.push_str("\\n"),
            _ if character.is_control() => shown.push_str(&format!("\\x{:02x}", u32::from(character))),
            // Line separators, changes of writing direction, and what XML cannot hold.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                shown.extend(character.escape_unicode());
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// [`one_line`] for a terminal or a CI log. GitHub's runner obeys `##[command]` anywhere in a line.
pub fn for_log(text: &str) -> String {
    one_line(text).replace("##[", "##\\[")
}

/// Each line of `text` through `escape`, joined by `separator`.
pub fn lines(text: &str, escape: fn(&str) -> String, separator: &str) -> String {
    text.lines().map(escape).collect::<Vec<_>>().join(separator)
}

/// A var's value as a user would type it: a string has no quotes.
pub fn value(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
