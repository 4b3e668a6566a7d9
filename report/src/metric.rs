//! Figures that follow from a list of counts: events, sums of events and rates.

use crate::{Error, reasons};
use callgraph::profile::{Event, Formula};

/// Each factor, with the name of the metric that it multiplies.
type NamedTerms<'a> = [(i64, &'a str)];

/// The built-in sums. Each exists if the profile has one of its events other than `Ir`.
const SUMS: &[(&str, &str, &NamedTerms)] = &[
    ("L1m", "First-level cache misses", &[(1, "I1mr"), (1, "D1mr"), (1, "D1mw")]),
    ("MLm", "Middle cache misses", &[(1, "IMmr"), (1, "DMmr"), (1, "DMmw")]),
    ("LLm", "Last-level cache misses", &[(1, "ILmr"), (1, "DLmr"), (1, "DLmw")]),
    ("D1m", "First-level data misses", &[(1, "D1mr"), (1, "D1mw")]),
    ("DLm", "Last-level data misses", &[(1, "DLmr"), (1, "DLmw")]),
    ("Bm", "Mispredicted branches", &[(1, "Bcm"), (1, "Bim")]),
    ("CEst", "Cycle estimate", &[(1, "Ir"), (10, "Bm"), (10, "L1m"), (20, "Ge"), (100, "LLm")]),
];

/// The built-in rates: name, long name, what is counted, and out of what.
const RATES: &[(&str, &str, &str, &[&str])] = &[
    ("I1rate", "First-level instruction miss rate", "I1mr", &["Ir"]),
    ("D1rate", "First-level data miss rate", "D1m", &["Dr", "Dw"]),
    ("MLrate", "Middle cache miss rate", "MLm", &["Ir", "Dr", "Dw"]),
    ("LLrate", "Last-level miss rate", "LLm", &["Ir", "Dr", "Dw"]),
    ("ITLBrate", "Instruction TLB miss rate", "ITLBm", &["Ir"]),
    ("DTLBrate", "Data TLB miss rate", "DTLBm", &["Dr", "Dw"]),
    ("Brate", "Misprediction rate", "Bm", &["Bc", "Bi"]),
];

/// Each factor, with the column of the event that it multiplies.
pub type Terms = Vec<(i64, usize)>;

/// One way to turn costs into a figure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    /// The short name, such as `Ir` or `D1rate`.
    pub name: String,
    /// What it means, if that is known.
    pub long_name: Option<String>,
    /// What is counted.
    pub terms: Terms,
    /// For a rate, what the count is divided by.
    pub per: Option<Terms>,
}

/// What a [`Metric`] comes to.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Value {
    /// A number of events.
    Count(u64),
    /// A fraction, or nothing if the divisor is zero.
    Rate(Option<f64>),
}

impl From<Value> for serde_json::Value {
    fn from(value: Value) -> Self {
        match value {
            Value::Count(count) => count.into(),
            Value::Rate(rate) => rate.into(),
        }
    }
}

impl Metric {
    /// The count; for a rate, the count before division.
    pub fn count(&self, costs: &[u64]) -> u64 {
        weighted_sum(&self.terms, costs)
    }

    /// The count or the rate.
    pub fn value(&self, costs: &[u64]) -> Value {
        let count = self.count(costs);
        match self.per.as_ref().map(|per| weighted_sum(per, costs)) {
            Some(divisor) => Value::Rate((divisor > 0).then(|| count as f64 / divisor as f64)),
            None => Value::Count(count),
        }
    }
}

fn weighted_sum(terms: &[(i64, usize)], costs: &[u64]) -> u64 {
    let products =
        terms.iter().map(|&(factor, column)| i128::from(factor) * i128::from(*costs.get(column).unwrap_or(&0)));
    products.fold(0, i128::saturating_add).clamp(0, u64::MAX.into()) as u64
}

/// All metrics of a profile: its events in order, then its own formulas, then the built-in ones that apply.
#[derive(Clone, Debug)]
pub struct Metrics {
    all: Vec<Metric>,
    counted: usize,
}

impl Metrics {
    /// A formula that names an unknown event, or itself, is left out.
    pub fn new(events: &[Event], formulas: &[Formula]) -> Self {
        let mut metrics = Self { all: Vec::new(), counted: events.len() };
        for (column, event) in events.iter().enumerate() {
            metrics.add(&event.name, event.long_name.as_deref(), vec![(1, column)], None);
        }
        metrics.add_formulas(formulas);
        for &(name, long_name, terms) in SUMS {
            let known: Vec<_> = terms.iter().copied().filter(|(_, name)| metrics.get(name).is_some()).collect();
            if let Some(terms) = metrics.expand(&known).filter(|_| known.iter().any(|&(_, name)| name != "Ir")) {
                metrics.add(name, Some(long_name), terms, None);
            }
        }
        // A profile's formulas may build on the built-in sums, as KCachegrind lets them.
        metrics.add_formulas(formulas);
        for &(name, long_name, count, per) in RATES {
            let per: Vec<_> = per.iter().map(|&name| (1, name)).collect();
            if let Some((terms, per)) = metrics.expand(&[(1, count)]).zip(metrics.expand(&per)) {
                metrics.add(name, Some(long_name), terms, Some(per));
            }
        }
        metrics
    }

    /// Repeats while that helps, as a formula may use one that is defined after it.
    fn add_formulas(&mut self, formulas: &[Formula]) {
        let mut known = 0;
        while std::mem::replace(&mut known, self.all.len()) != self.all.len() {
            for formula in formulas {
                let terms: Vec<_> = formula.terms.iter().map(|(factor, name)| (*factor, name.as_str())).collect();
                if self.get(&formula.event.name).is_none()
                    && let Some(terms) = self.expand(&terms)
                {
                    self.add(&formula.event.name, formula.event.long_name.as_deref(), terms, None);
                }
            }
        }
    }

    fn add(&mut self, name: &str, long_name: Option<&str>, terms: Terms, per: Option<Terms>) {
        if self.get(name).is_none() {
            self.all.push(Metric { name: name.into(), long_name: long_name.map(String::from), terms, per });
        }
    }

    /// A sum of metrics as a sum of events, each once.
    fn expand(&self, sum: &NamedTerms) -> Option<Terms> {
        let mut factors = vec![0i64; self.counted];
        for &(outer, name) in sum {
            for &(inner, column) in &self.get(name)?.terms {
                factors[column] = factors[column].saturating_add(outer.saturating_mul(inner));
            }
        }
        Some(factors.into_iter().zip(0..).filter(|&(factor, _)| factor != 0).collect())
    }

    /// Every metric.
    pub fn all(&self) -> &[Metric] {
        &self.all
    }

    /// The metrics that are plain events.
    pub fn counted(&self) -> &[Metric] {
        &self.all[..self.counted.min(self.all.len())]
    }

    /// The metric with exactly this name.
    pub fn get(&self, name: &str) -> Option<&Metric> {
        self.all.iter().find(|metric| metric.name == name)
    }

    /// The metrics with these names, each once. If there are none: all if `wants_all`, else the usual one.
    pub(crate) fn choose(&self, names: &[String], wants_all: bool) -> Result<Vec<Metric>, Error> {
        let mut chosen = Vec::new();
        for name in names {
            let metric = self.find(name)?;
            if !chosen.contains(metric) {
                chosen.push(metric.clone());
            }
        }
        if chosen.is_empty() {
            chosen = if wants_all { self.all.clone() } else { self.usual().into_iter().cloned().collect() };
        }
        if chosen.is_empty() { Err(Error::Refused("the profile counts no events".into())) } else { Ok(chosen) }
    }

    /// What is shown unless another is asked for: rgrind's estimate of cycles, or else the first.
    pub(crate) fn usual(&self) -> Option<&Metric> {
        self.get(reasons::CYCLES).filter(|cycles| reasons::parts(cycles, self).is_some()).or(self.all.first())
    }

    /// The metric that a user means by `name`, in any letter case.
    pub fn find(&self, name: &str) -> Result<&Metric, Error> {
        let name = name.trim();
        self.get(name).or_else(|| self.all.iter().find(|metric| metric.name.eq_ignore_ascii_case(name))).ok_or_else(
            || {
                let known: Vec<_> = self.all.iter().map(|metric| metric.name.as_str()).collect();
                let remedy = option_for(name).map(|option| format!("; profile with {option} to get it"));
                Error::Refused(format!(
                    "there is no event `{name}`, only {}{}",
                    known.join(" "),
                    remedy.unwrap_or_default()
                ))
            },
        )
    }
}

/// The profiling options that bring each metric, with the names of those metrics.
pub(crate) const OPTIONS: &[(&str, &str)] = &[
    ("--cache-sim=yes", "Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw L1m LLm D1m DLm CEst I1rate D1rate LLrate"),
    ("--branch-sim=yes", "Bc Bcm Bi Bim Bm Brate"),
    ("--collect-bus=yes", "Ge"),
    ("--collect-systime=yes", "sysCount"),
    ("--simulate-wb=yes", "ILdmr DLdmr DLdmw"),
    ("--cacheuse=yes", "AcCost1 SpLoss1 AcCost2 SpLoss2"),
    ("--miss-causes=yes", "D1cold D1capacity D1conflict DLcold DLcapacity DLconflict"),
    ("--tlb-sim=yes", "ITLBm DTLBm STLBm Dsplit ITLBrate DTLBrate"),
    ("--ML=262144,8,64", "IMmr DMmr DMmw MLm MLrate"),
    ("--heap=yes", "Allocs AllocBytes PeakBytes EndBytes"),
    ("--page-sim=yes", "Pages"),
    ("--sharing=yes", "FalseShare TrueShare"),
    ("--cycle-sim=yes", "Cy CyIssue CyChain CyMemory CyBranch CyFetch"),
];

/// The profiling option that makes the metric `name` exist.
pub(crate) fn option_for(name: &str) -> Option<&'static str> {
    let brings = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    OPTIONS.iter().find(|(_, names)| brings(names)).map(|&(option, _)| option)
}

/// Whether `name` is a built-in rate.
pub(crate) fn is_rate(name: &str) -> bool {
    RATES.iter().any(|(rate, ..)| rate.eq_ignore_ascii_case(name))
}
