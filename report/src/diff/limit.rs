//! How much a cost may grow, and whether it did.

use super::Comparison;
use crate::document::{Cell, TableOf, Tone, grouped};
use crate::select::no_match;
use crate::{Error, Metric, reasons};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// Percentages are kept as whole millionths of a percent, so that a cost exactly at its limit passes.
const DECIMALS: usize = 6;
const PERCENT: u64 = 10u64.pow(DECIMALS as u32);

/// What a cost may come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    /// `1%`: growth by this many millionths of a percent.
    Relative(u64),
    /// `+500`: growth by this count.
    Growth(u64),
    /// `1000000`: this count, whatever it was before.
    Ceiling(u64),
}

impl Allowance {
    pub(crate) const ONE_PERCENT: Self = Self::Relative(PERCENT);

    fn allows(self, old: u64, new: u64) -> bool {
        let growth = new.saturating_sub(old);
        match self {
            Self::Relative(part) => {
                u128::from(growth) * u128::from(100 * PERCENT) <= u128::from(old) * u128::from(part)
            }
            Self::Growth(most) => growth <= most,
            Self::Ceiling(most) => new <= most,
        }
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let unsigned = text.strip_prefix('+').map(str::trim_start);
        let allowance = match (unsigned.unwrap_or(text).strip_suffix('%'), unsigned) {
            (Some(percent), _) => millionths(percent.trim_end()).map(Self::Relative),
            (None, Some(growth)) => count(growth).map(Self::Growth),
            (None, None) => count(text).map(Self::Ceiling),
        };
        allowance.ok_or_else(|| {
            format!(
                "`{text}` is not a limit; write `1.5%` or `+500` for growth, or `2000000` for the most that it may cost"
            )
        })
    }
}

fn digits(text: &str) -> Option<u64> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn millionths(percent: &str) -> Option<u64> {
    let (whole, fraction) = percent.split_once('.').unwrap_or((percent, ""));
    let is_number = fraction.len() <= DECIMALS && !(whole.is_empty() && fraction.is_empty());
    digits(&format!("{whole}{fraction:0<DECIMALS$}")).filter(|_| is_number)
}

/// Accepts a count as the reports print it.
fn count(text: &str) -> Option<u64> {
    let number = digits(&text.replace([',', '_'], ""))?;
    (!text.contains(',') || text == grouped(number.into())).then_some(number)
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Relative(part) => write!(f, "+{}%", part as f64 / PERCENT as f64),
            Self::Growth(most) => write!(f, "+{}", grouped(most.into())),
            Self::Ceiling(most) => write!(f, "{}", grouped(most.into())),
        }
    }
}

/// A limit on one event, written `[FUNCTION:]EVENT=ALLOWANCE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The functions whose inclusive cost is limited, each by itself; else it is the total.
    pub function: Option<String>,
    /// The name of the event.
    pub event: String,
    /// What it may come to.
    pub allowance: Allowance,
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || "write EVENT=LIMIT or FUNCTION:EVENT=LIMIT, such as `Ir=1%`".to_owned();
        let (subject, allowance) = text.rsplit_once('=').ok_or_else(malformed)?;
        let (function, event) =
            subject.rsplit_once(':').map_or((None, subject), |(name, event)| (Some(name.trim()), event));
        if event.trim().is_empty() || function == Some("") {
            return Err(malformed());
        }
        Ok(Self { function: function.map(String::from), event: event.trim().into(), allowance: allowance.parse()? })
    }
}

/// One cost, held against one limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    /// The function, unless it is the total.
    pub function: Option<String>,
    /// The event.
    pub event: String,
    /// The count before.
    pub old: u64,
    /// The count now.
    pub new: u64,
    /// The allowance, as people read it.
    pub limit: String,
    /// Whether the count is within it.
    pub passed: bool,
}

impl Limit {
    /// Whether its event is one of `--heap`.
    pub fn is_on_heap(&self) -> bool {
        callgraph::memory::HEAP_EVENTS.iter().any(|event| event.eq_ignore_ascii_case(&self.event))
    }

    /// Holds `comparison` against this limit. It is an error if the limit could never fail.
    pub fn judge(&self, comparison: &Comparison) -> Result<Vec<Verdict>, Error> {
        let metric = comparison.metrics.find(&self.event)?;
        if metric.per.is_some() {
            return Err(Error::Refused(format!(
                "{} is a rate; limit a count, such as the misses behind it",
                metric.name
            )));
        }
        let is_relative = !matches!(self.allowance, Allowance::Ceiling(_)) && reasons::is_of_cycles(&metric.name);
        if let Some(change) = comparison.cycle_model_change().filter(|_| is_relative) {
            return Err(Error::Refused(format!(
                "{change}, so {} cannot be compared; measure the old version again (`rgrind check --update`)",
                metric.name
            )));
        }
        let Some(pattern) = &self.function else { return Ok(vec![self.verdict(None, metric, comparison.totals())]) };
        let selector = comparison.selector(pattern);
        let matches = comparison.functions().filter(|pair| pair.new.is_some() && selector.matches(&pair.latest.name));
        let verdicts: Vec<_> =
            matches.map(|pair| self.verdict(Some(&pair.latest.name), metric, pair.inclusive())).collect();
        if verdicts.is_empty() {
            let names = comparison.new.functions.iter().map(|function| function.name.as_str());
            return Err(Error::Refused(format!(
                "a limit is on a function that never ran: {}",
                no_match("function", pattern, names)
            )));
        }
        Ok(verdicts)
    }

    fn verdict(&self, function: Option<&str>, metric: &Metric, costs: [&[u64]; 2]) -> Verdict {
        let [old, new] = costs.map(|costs| metric.count(costs));
        let (limit, passed) = (self.allowance.to_string(), self.allowance.allows(old, new));
        Verdict { function: function.map(String::from), event: metric.name.clone(), old, new, limit, passed }
    }
}

/// Adds the columns that show a count before and after.
pub(crate) fn change_columns<'a, R: 'a>(
    table: &mut TableOf<'a, R>,
    counts: impl Fn(&R) -> [Option<u64>; 2] + Copy + 'a,
) {
    let or_zero = move |row: &R| counts(row).map(Option::unwrap_or_default);
    table.shown("Old", move |row| counts(row)[0].map_or(Cell::Absent, Cell::Count));
    table.shown("New", move |row| counts(row)[1].map_or(Cell::Absent, Cell::Count));
    table.shown("Change", move |row| {
        let [old, new] = or_zero(row).map(i128::from);
        (counts(row) != [None; 2]).then_some(Cell::Growth(new - old))
    });
    table.shown("%", move |row| Cell::relative_growth(or_zero(row)[0], or_zero(row)[1]));
}

impl Verdict {
    /// The event, and the function if there is one.
    pub(crate) fn subject(&self) -> String {
        self.function.as_ref().map_or(self.event.clone(), |function| format!("{} of {function}", self.event))
    }

    /// Says by how much it has changed, and what its limit is.
    pub(crate) fn sentence(&self) -> String {
        let (old, new, change) =
            (Cell::Count(self.old), Cell::Count(self.new), Cell::relative_growth(self.old, self.new));
        let change = if self.old == 0 { String::new() } else { format!(" ({})", change.show()) };
        format!("{} went from {} to {}{change}; its limit is {}", self.subject(), old.show(), new.show(), self.limit)
    }

    pub(crate) fn cell<'a>(&self) -> Cell<'a> {
        if self.passed { Cell::Word("ok".into(), Tone::Good) } else { Cell::Word("over the limit".into(), Tone::Bad) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_exactly_at_its_limit_passes() {
        for (text, old, most) in [
            ("1%", 1000, 1010),
            ("0.1 %", 3000, 3003),
            ("0%", 7, 7),
            ("+5%", 0, 0),
            ("+500", 1, 501),
            ("1,000", 9, 1000),
        ] {
            let allowance: Allowance = text.parse().unwrap();
            assert!(allowance.allows(old, most) && allowance.allows(old, 0), "{text}");
            assert!(!allowance.allows(old, most + 1), "{text}");
        }
    }

    #[test]
    fn doubtful_limits_are_refused() {
        for text in
            ["", "%", ".%", "1,5%", "-1%", "0.01", "1,00", "nan%", "inf%", "1e3", "1%%", "++1", "99999999999999999999"]
        {
            assert!(text.parse::<Allowance>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_function_may_hold_colons_and_equals_signs() {
        let limit: Limit = "Foo::operator==:D1mr=+3".parse().unwrap();
        assert_eq!((limit.function.as_deref(), &*limit.event), (Some("Foo::operator=="), "D1mr"));
        assert_eq!(limit.allowance, Allowance::Growth(3));
    }
}
