//! The totals of a run, by event name.

use callgraph::profile::Event;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals(Vec<(Event, u64)>);

impl Totals {
    pub fn new(events: &[Event], counts: &[u64]) -> Self {
        Self(events.iter().cloned().zip(counts.iter().copied().chain(std::iter::repeat(0))).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Event, u64)> {
        self.0.iter().map(|(event, count)| (event, *count))
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|(event, _)| !names.contains(&event.name.as_str()));
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|(event, _)| event.name == name)
    }

    /// The sum of the events that `names` lists, with spaces between them.
    pub fn sum(&self, names: &str) -> u64 {
        let listed = |event: &Event| names.split(' ').any(|name| name == event.name);
        self.iter().filter(|(event, _)| listed(event)).fold(0, |sum, (_, count)| sum.saturating_add(count))
    }

    /// One sum as a percentage of another, or 0 if that is.
    pub fn percent(&self, part: &str, whole: &str) -> f64 {
        100.0 * self.sum(part) as f64 / self.sum(whole).max(1) as f64
    }

    /// The events that count the fetches, reads and writes that reach LL.
    pub fn reaching_last_level(&self) -> (&'static str, &'static str) {
        if self.has("IMmr") { ("IMmr DMmr", "DMmw") } else { ("I1mr D1mr", "D1mw") }
    }
}

/// `1234567` as `1,234,567`.
pub fn with_commas(number: u64) -> String {
    report::grouped(number.into())
}
