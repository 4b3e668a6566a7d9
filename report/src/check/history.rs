//! The counts of a check, for services that chart them over time.

use super::Results;
use serde_json::{Map, Value, json};
use std::io::{self, Write};

const INSTRUCTIONS: &str = "instructions";

/// The format that a service reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum History {
    /// Version 0 of the Bencher Metric Format.
    Bencher,
    /// Its version 1.
    BencherV1,
    /// github-action-benchmark's `customSmallerIsBetter`.
    GithubBenchmark,
}

impl Results {
    /// Writes the counts of the benchmarks that were measured. These formats have no place for [`Self::remarks`].
    pub fn write_history(&self, out: &mut dyn Write, format: History) -> io::Result<()> {
        let measured = self.benchmarks.iter().filter(|outcome| !outcome.totals.is_empty());
        let measures = |outcome: &super::Outcome| {
            let name = |event: &str| if event == "Ir" { INSTRUCTIONS.to_owned() } else { event.to_owned() };
            Value::Object(outcome.totals.iter().map(|it| (name(&it.event), json!({ "value": it.new }))).collect())
        };
        let by_name = |entry: &dyn Fn(Value) -> Value| {
            Value::Object(measured.clone().map(|it| (it.name.clone(), entry(measures(it)))).collect::<Map<_, _>>())
        };
        let value = match format {
            History::Bencher => by_name(&|measures| measures),
            History::BencherV1 => by_name(&|measures| json!([{ "measures": measures }])),
            History::GithubBenchmark => {
                measured.map(|it| json!({ "name": it.name, "unit": INSTRUCTIONS, "value": it.totals[0].new })).collect()
            }
        };
        serde_json::to_writer_pretty(&mut *out, &value)?;
        writeln!(out)
    }

    /// Every failure and warning, a line each.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        for outcome in &self.benchmarks {
            let warnings = outcome.warnings.iter().map(|warning| format!("warning: {}: {warning}", outcome.name));
            remarks.extend(outcome.complaints().iter().map(|it| format!("{}: {it}", outcome.name)).chain(warnings));
        }
        remarks.into_iter().chain(self.notes.iter().map(|note| format!("warning: {note}"))).collect()
    }
}
