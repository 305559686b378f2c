//! Durations, sizes and rates.

use std::{fmt, str::FromStr, time::Duration};

use super::scalar::{ScalarError, scalar};

/// Longer waits are typing mistakes, and would overflow clocks.
const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

/// The decimal number at the start of `text`, and the rest.
fn leading_number(text: &str) -> Option<(f64, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((digits.parse().ok().filter(|number: &f64| number.is_finite())?, rest.trim_start()))
}

/// A duration, as in `500ms` or `2m30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        let wrong = || ScalarError::Duration(text.into());
        let mut rest = if text == "0" { "0s" } else { text.trim() };
        let mut total = 0.0;
        loop {
            let (number, tail) = leading_number(rest).ok_or_else(wrong)?;
            let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
            let units = [("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];
            total += number * units.iter().find(|(name, _)| *name == unit).ok_or_else(wrong)?.1;
            rest = tail.trim_start();
            if rest.is_empty() {
                let duration = Duration::try_from_secs_f64(total).ok().filter(|duration| *duration <= LONGEST);
                return duration.map(Self).ok_or_else(|| ScalarError::TooLong(text.into()));
            }
        }
    }
}

scalar!(Span, "A duration, such as 500ms or 2m30s");

/// A number of bytes, as in `64MiB`, `64Mi` or `40kB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        let wrong = || ScalarError::Size(text.into());
        let (number, unit) = leading_number(text.trim()).ok_or_else(wrong)?;
        let unit = unit.strip_suffix('B').unwrap_or(unit);
        let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
        let power = match prefix {
            "" if unit.is_empty() => 0,
            "k" | "K" => 1,
            "M" => 2,
            "G" => 3,
            "T" => 4,
            _ => return Err(wrong()),
        };
        Ok(Self((number * base.powi(power)).round() as u64))
    }
}

scalar!(Size, "A size, such as 40kB or 64MiB");

/// A size as messages give it: `512 B`, `1.5 MiB`.
pub fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).min(4);
    let value = format!("{:.1}", count as f64 / f64::from(1024_u16).powf(power.into()));
    format!("{} {}", value.trim_end_matches(".0"), ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}

/// Bytes a second, as in `200KiB/s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bandwidth(pub u64);

impl FromStr for Bandwidth {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        match text.strip_suffix("/s").map(str::parse) {
            Some(Ok(Size(bytes @ 1..))) => Ok(Self(bytes)),
            _ => Err(ScalarError::Speed(text.into())),
        }
    }
}

scalar!(Bandwidth, "Bytes a second, such as 200KiB/s");

/// A rate, as in `0.5/s`, `30/m` or `10/h`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// The number as written.
    pub count: f64,
    unit: char,
    unit_seconds: f64,
}

impl Rate {
    /// Events a second.
    pub fn per_second(self) -> f64 {
        self.count / self.unit_seconds
    }
}

impl FromStr for Rate {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        match leading_number(text.trim()) {
            Some((count, "/s")) => Ok(Self { count, unit: 's', unit_seconds: 1.0 }),
            Some((count, "/m")) => Ok(Self { count, unit: 'm', unit_seconds: 60.0 }),
            Some((count, "/h")) => Ok(Self { count, unit: 'h', unit_seconds: 3600.0 }),
            _ => Err(ScalarError::Rate(text.into())),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, self.unit)
    }
}

scalar!(Rate, "A rate, such as 0.5/s, 30/m or 10/h");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_the_documented_forms() {
        assert_eq!("2m30s".parse(), Ok(Span(Duration::from_secs(150))));
        assert_eq!("1.5s".parse(), Ok(Span(Duration::from_millis(1500))));
        assert_eq!(
            ["64MiB", "64Mi", "40kB", "7"].map(|text| text.parse::<Size>().unwrap().0),
            [64 << 20, 64 << 20, 40_000, 7]
        );
        assert_eq!("30/m".parse::<Rate>().unwrap().per_second(), 0.5);
        assert_eq!("200KiB/s".parse(), Ok(Bandwidth(204_800)));
        assert_eq!([0, 1023, 1024, 3 << 19].map(bytes), ["0 B", "1023 B", "1 KiB", "1.5 MiB"]);
    }

    #[test]
    fn refuses_missing_and_ambiguous_units() {
        assert!(["5", "", "5 sec", "-1s", "1d", "1000h", "s"].iter().all(|text| text.parse::<Span>().is_err()));
        assert!(["64m", "64mb", "1i", "MiB", "-1"].iter().all(|text| text.parse::<Size>().is_err()));
        assert!(["5", "5/d", "/s"].iter().all(|text| text.parse::<Rate>().is_err()));
        assert!("0/s".parse::<Bandwidth>().is_err());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_text_panics(text in "[0-9.]{0,400}[ a-zA-Zµ/]{0,4}[0-9.]{0,3}\\PC{0,2}") {
            let _ = (text.parse::<Span>(), text.parse::<Size>(), text.parse::<Rate>(), text.parse::<Bandwidth>());
        }

        #[test]
        fn the_parts_of_a_duration_add_up(minutes in 0_u64..600, millis in 0_u64..100_000) {
            let Span(read) = format!("{minutes}m{millis}ms").parse().unwrap();
            prop_assert!(read.abs_diff(Duration::from_millis(minutes * 60_000 + millis)) < Duration::from_micros(1));
        }
    }
}
