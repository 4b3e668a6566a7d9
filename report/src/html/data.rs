//! What the page's program reads, as `page/data.d.ts` describes it.

use super::Options;
use crate::labels::Labeller;
use crate::metric::Terms;
use crate::names::class_of;
use crate::paths::ShortPaths;
use crate::{Error, Metric, Metrics, reasons};
use callgraph::profile::{Costs, Event, Header, Names};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;

/// Callgrind's files do not explain their events.
const MEANINGS: &[(&str, &str)] = &[
    ("Ir", "Instructions"),
    ("Dr", "Data reads"),
    ("Dw", "Data writes"),
    ("I1mr", "First-level instruction misses"),
    ("D1mr", "First-level data read misses"),
    ("D1mw", "First-level data write misses"),
    ("ILmr", "Last-level instruction misses"),
    ("DLmr", "Last-level data read misses"),
    ("DLmw", "Last-level data write misses"),
    ("ILdmr", "Write-backs caused by instruction misses"),
    ("DLdmr", "Write-backs caused by read misses"),
    ("DLdmw", "Write-backs caused by write misses"),
    ("Bc", "Conditional branches"),
    ("Bcm", "Mispredicted conditional branches"),
    ("Bi", "Indirect branches"),
    ("Bim", "Mispredicted indirect branches"),
    ("AcCost1", "First-level access cost"),
    ("SpLoss1", "First-level bytes loaded but unused"),
    ("AcCost2", "Last-level access cost"),
    ("SpLoss2", "Last-level bytes loaded but unused"),
    ("Ge", "Atomic instructions"),
    ("sysCount", "System calls"),
];

/// The widths, in characters, for which each function has a label.
const LABEL_WIDTHS: [usize; 7] = [18, 24, 30, 38, 50, 70, 110];

/// Costs, written without their trailing zeros.
#[derive(Clone, Debug, Default)]
pub struct Counts(pub Costs);

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..self.0.iter().rposition(|&count| count != 0).map_or(0, |last| last + 1)].serialize(serializer)
    }
}

/// Where one profile keeps each of the page's events.
pub struct Columns(Vec<Option<usize>>);

impl Columns {
    pub fn new(page: &[Event], profile: &[Event]) -> Self {
        Self(page.iter().map(|event| profile.iter().position(|other| other.name == event.name)).collect())
    }

    pub fn counts(&self, costs: &[u64]) -> Counts {
        Counts(self.0.iter().map(|column| column.and_then(|at| costs.get(at).copied()).unwrap_or(0)).collect())
    }
}

/// What both kinds of page have.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageData {
    pub title: String,
    generator: &'static str,
    metrics: Vec<MetricData>,
    rates: Vec<MetricData>,
    first_metric: String,
    #[serde(serialize_with = "texts")]
    pub names: Names,
    functions: Vec<FunctionName>,
    label_widths: [usize; 7],
    pub shards: Vec<usize>,
    with_source: bool,
    pub embedded: Vec<usize>,
    pub warnings: Vec<String>,
    pub source_problems: BTreeMap<usize, String>,
}

impl PageData {
    pub fn new(title: String, metrics: &Metrics, options: Options) -> Result<Self, Error> {
        let first = match options.event {
            Some(name) => Some(metrics.find(name)?),
            None => metrics.usual(),
        };
        let first = first.ok_or_else(|| Error::Refused("the profile counts no events".into()))?;
        if first.per.is_some() {
            let name = &first.name;
            return Err(Error::Refused(format!("a page cannot open on the rate {name}; name an event, such as Ir")));
        }
        let all = metrics.all().iter().map(|metric| MetricData::new(metric, metrics));
        let (rates, sums) = all.partition(|metric| metric.per.is_some());
        Ok(Self {
            title,
            generator: concat!("rgrind ", env!("CARGO_PKG_VERSION")),
            metrics: sums,
            rates,
            first_metric: first.name.clone(),
            names: Names::default(),
            functions: Vec::new(),
            label_widths: LABEL_WIDTHS,
            shards: Vec::new(),
            with_source: options.with_source,
            embedded: Vec::new(),
            warnings: Vec::new(),
            source_problems: BTreeMap::new(),
        })
    }

    /// The place of `text` in the page's names.
    pub fn name(&mut self, text: &str) -> usize {
        self.names.intern(text).index()
    }

    /// Sets the functions, each by its name, file and object.
    pub fn set_functions(&mut self, functions: &[[&str; 3]]) {
        let labeller = Labeller::new(functions.iter().map(|[name, ..]| *name));
        let mut labels = LABEL_WIDTHS.map(|width| labeller.labels(|_| width).into_iter());
        let paths = ShortPaths::of(functions.iter().flat_map(|&[_, file, object]| [file, object]).collect());
        let mut namesakes: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        functions.iter().for_each(|&[name, file, _]| namesakes.entry(name).or_default().push(file));
        for &[name, file, object] in functions {
            let mut labels: Vec<_> = labels.iter_mut().flat_map(Iterator::next).collect();
            labels.truncate(labels.iter().rposition(|label| label != name).map_or(0, |last| last + 1));
            let is_file_shared = file == "???" || namesakes[name].iter().filter(|&&other| other == file).count() > 1;
            let place =
                (namesakes[name].len() > 1).then(|| paths.get(if is_file_shared { object } else { file }).into());
            let texts = [file, object, class_of(name).unwrap_or("(no class)"), paths.get(file), paths.get(object)];
            let [file, object, class, short_file, short_object] = texts.map(|text| self.name(text));
            self.functions.push(FunctionName {
                name: name.into(),
                labels,
                place,
                object,
                file,
                class,
                short_file,
                short_object,
            });
        }
    }
}

fn texts<S: Serializer>(names: &Names, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(names.iter().map(|(_, text)| text))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MetricData {
    name: String,
    long_name: Option<String>,
    terms: Terms,
    per: Option<Terms>,
    formula: Option<String>,
    /// The name and terms of each event that it is the sum of, if those give its reasons.
    parts: Vec<(String, Terms)>,
}

impl MetricData {
    fn new(metric: &Metric, all: &Metrics) -> Self {
        let (events, parts) = (all.counted(), reasons::parts(metric, all).into_iter().flatten());
        let parts = parts.map(|part| (part.name.clone(), part.terms.clone())).collect();
        let sum = |terms: &Terms| {
            let term = |&(factor, column): &(i64, usize)| match factor {
                1 => events[column].name.clone(),
                _ => format!("{factor} {}", events[column].name),
            };
            terms.iter().map(term).collect::<Vec<_>>().join(" + ")
        };
        let formula = match &metric.per {
            Some(per) => Some(format!("({}) / ({})", sum(&metric.terms), sum(per))),
            None => (!events.contains(metric)).then(|| sum(&metric.terms)),
        };
        let Metric { name, long_name, terms, per } = metric.clone();
        let usual = || MEANINGS.iter().find(|(event, _)| *event == name).map(|&(_, meaning)| meaning.to_owned());
        Self { long_name: long_name.or_else(usual), name, terms, per, formula, parts }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FunctionName {
    name: String,
    /// For each of [`LABEL_WIDTHS`] that the name does not fit in.
    labels: Vec<String>,
    /// What tells it from functions of the same name.
    place: Option<String>,
    short_file: usize,
    short_object: usize,
    object: usize,
    file: usize,
    class: usize,
}

/// Where some costs came from, and their sum.
#[derive(Serialize)]
pub struct RunData {
    command: Option<String>,
    creator: Option<String>,
    pid: Option<u32>,
    thread: Option<u32>,
    part: Option<u32>,
    descriptions: Vec<(String, String)>,
    totals: Counts,
}

impl RunData {
    pub fn new(header: &Header, totals: Counts) -> Self {
        let Header { command, creator, pid, thread, part, descriptions } = header.clone();
        Self { command, creator, pid, thread, part, descriptions, totals }
    }
}
