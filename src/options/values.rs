//! Parsers of option values.

use cachemodel::{Caches, PRESETS, Preset};
use clap::builder::{ArgAction, ValueParser};
use std::time::{Duration, SystemTime};

/// Makes a `bool` field an option that takes `yes` or `no`, and means `yes` alone.
pub trait Switch {
    fn switch(self, default: bool) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self, default: bool) -> Self {
        self.action(ArgAction::Set)
            .value_parser(ValueParser::new(yes_or_no))
            .value_name(if default { "no" } else { "yes" })
            .num_args(0..=1)
            .require_equals(true)
            .required(false)
            .default_missing_value("yes")
            .default_value(if default { "yes" } else { "no" })
            .hide_default_value(true)
    }
}

pub fn yes_or_no(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "yes" | "on" | "true" => Ok(true),
        "no" | "off" | "false" => Ok(false),
        _ => Err("expected yes or no"),
    }
}

/// A function's name or a pattern for it.
pub fn pattern(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("expected the name of a function, or a pattern with * and ?"),
        pattern => Ok(pattern.to_owned()),
    }
}

/// `F`, or `F:N` with the number of an argument.
pub fn own_function(text: &str) -> Result<collect::OwnFunction, &'static str> {
    let numbered = text.trim().rsplit_once(':').and_then(|(name, number)| Some((name, number.parse::<usize>().ok()?)));
    match numbered {
        Some((name, number @ 1..=4)) => {
            Ok(collect::OwnFunction { pattern: pattern(name)?, argument: Some(number - 1) })
        }
        Some(_) => Err("the argument after the colon must be one of the first four, from 1"),
        None => Ok(collect::OwnFunction { pattern: pattern(text)?, argument: None }),
    }
}

/// `N:PATTERN`, the inner form of `--separate-callersN=PATTERN`.
pub fn depth_and_pattern(text: &str) -> Result<(String, u16), &'static str> {
    let (depth, name) = text.split_once(':').ok_or("expected N:PATTERN")?;
    Ok((pattern(name)?, depth.parse().map_err(|_| "the depth must be from 0 to 65535")?))
}

/// A whole number, with an optional `K`, `M` or `G` for a thousand, a million or a billion.
pub fn count(text: &str) -> Result<u64, &'static str> {
    let factor = match text.chars().last().map(|unit| unit.to_ascii_uppercase()) {
        Some('K') => 1_000,
        Some('M') => 1_000_000,
        Some('G') => 1_000_000_000,
        _ => 1,
    };
    let digits = if factor == 1 { text } else { &text[..text.len() - 1] };
    let number = digits.replace('_', "").parse::<u64>().ok();
    number.and_then(|number| number.checked_mul(factor)).ok_or("expected a whole number such as 500000 or 10M")
}

/// The date at which a program starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Date {
    Real,
    Fixed(SystemTime),
}

pub fn date(text: &str) -> Result<Date, &'static str> {
    /// The kernel keeps time in 63 bits of nanoseconds, which last until 2262.
    const LATEST: Duration = Duration::from_secs(7_258_118_400);
    let parsed = match text.strip_prefix('@') {
        _ if text.eq_ignore_ascii_case("real") => return Ok(Date::Real),
        Some(seconds) => seconds.parse().ok().map(Duration::from_secs),
        None => {
            let full = if text.contains(':') { text.to_ascii_uppercase() } else { format!("{text}T00:00:00") };
            humantime::parse_rfc3339_weak(&full).ok().and_then(|date| date.duration_since(SystemTime::UNIX_EPOCH).ok())
        }
    };
    let since_1970 = parsed.filter(|&since_1970| since_1970 < LATEST);
    since_1970
        .map(|since_1970| Date::Fixed(SystemTime::UNIX_EPOCH + since_1970))
        .ok_or("expected real, or a date from 1970 to 2199 in UTC: 2030-01-31, 2030-01-31T12:00:00Z or @SECONDS")
}

pub fn caches(name: &str) -> Result<Caches, String> {
    match name.to_ascii_lowercase().as_str() {
        "default" => Ok(Caches::DEFAULT),
        "host" => super::host_caches::detect(),
        name => Preset::named(name).map(|preset| preset.caches).ok_or_else(|| {
            let names: Vec<_> = PRESETS.iter().map(|preset| preset.name).collect();
            format!("expected default, host, {}", names.join(", "))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_have_three_forms() {
        let day = Ok(Date::Fixed(SystemTime::UNIX_EPOCH + Duration::from_secs(86_400)));
        for text in ["1970-01-02", "1970-01-02T00:00:00Z", "1970-01-02 00:00:00", "@86400"] {
            assert_eq!(date(text), day, "{text}");
        }
        for text in ["", "1969-12-31", "2030-02-30", "2200-01-01", "@-1", "@18446744073709551615", "é"] {
            assert!(date(text).is_err(), "{text}");
        }
    }

    #[test]
    fn counts_take_decimal_units() {
        assert_eq!(["12", "1_000", "3k", "10M"].map(count), [Ok(12), Ok(1_000), Ok(3_000), Ok(10_000_000)]);
        assert!(["", "M", "-1", "1.5M", "99999999999999G"].map(count).iter().all(Result::is_err));
    }
}
