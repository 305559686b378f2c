//! Numbers as tables and messages give them.

use std::time::Duration;

use crate::history::seconds;

/// Three digits, and no exponent: `0.00243`, `1.63`, `250`.
pub fn rate(per_second: f64) -> String {
    let decimals = if per_second == 0.0 { 0.0 } else { 2.0 - per_second.abs().log10().floor() };
    format!("{per_second:.*}", decimals.clamp(0.0, 9.0) as usize)
}

/// `84.7 s`, `12 min 5 s`, `26 h 3 min`.
pub fn length(duration: Duration) -> String {
    match duration.as_secs() {
        ..120 => seconds(duration),
        whole @ ..7200 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}

/// `count` a second, to six digits. An instant, such as a log of one request covers, has no rate.
pub fn per_second(count: u64, length: Duration) -> Option<f64> {
    (length >= Duration::from_millis(100))
        .then(|| format!("{:.5e}", count as f64 / length.as_secs_f64()).parse().ok())?
}
