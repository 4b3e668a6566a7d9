//! The results of a check, for people.

use super::outcome::Growth;
use super::{Outcome, Results, Status};
use crate::diff::{Verdict, change_columns};
use crate::document::{Cell, Document, TableOf, Tone};

/// A row of the overview: a limit, or for want of one the first total.
struct Line<'a> {
    outcome: &'a Outcome,
    verdict: Option<&'a Verdict>,
}

impl Line<'_> {
    fn subject(&self) -> Option<String> {
        self.verdict.map(Verdict::subject).or(self.outcome.totals.first().map(|total| total.event.clone()))
    }

    fn counts(&self) -> [Option<u64>; 2] {
        match (self.verdict, self.outcome.totals.first()) {
            (Some(verdict), _) => [Some(verdict.old), Some(verdict.new)],
            (None, Some(total)) => [total.old, Some(total.new)],
            (None, None) => [None; 2],
        }
    }
}

impl Status {
    /// A word for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Updated => "updated",
            Self::Regressed => "regressed",
            Self::Error => "error",
        }
    }

    fn tone(self) -> Tone {
        if self < Self::Regressed { Tone::Good } else { Tone::Bad }
    }
}

impl Results {
    /// An overview, the details of whatever failed, and a closing sentence.
    pub fn document(&self) -> Document<'_> {
        let mut document = Document::default();
        document.table(overview(&self.benchmarks));
        for outcome in self.benchmarks.iter().filter(|outcome| outcome.status >= Status::Regressed) {
            document.heading(format!("{}: {}", outcome.name, outcome.status.word()));
            outcome.explain(&mut document);
        }
        for outcome in &self.benchmarks {
            outcome
                .warnings
                .iter()
                .for_each(|text| document.sentence(format!("{}: {text}", outcome.name), Tone::Notable));
        }
        document.heading(self.tally());
        if self.status() == Status::Regressed {
            document.sentence(
                "If the growth is intended, run rgrind check --update and commit the baselines.",
                Tone::Faint,
            );
        }
        document
    }

    pub(super) fn count(&self, status: Status) -> usize {
        self.benchmarks.iter().filter(|outcome| outcome.status == status).count()
    }

    fn tally(&self) -> String {
        let counts = [Status::Error, Status::Regressed, Status::Updated, Status::Passed]
            .map(|status| (self.count(status), status));
        let phrases = counts.iter().filter(|(count, _)| *count > 0).map(|&(count, status)| {
            format!("{count} {}{}", status.word(), if status == Status::Error && count > 1 { "s" } else { "" })
        });
        let tally =
            if self.benchmarks.is_empty() { "no benchmarks".into() } else { phrases.collect::<Vec<_>>().join(", ") };
        let shard = self.shard.map(|shard| format!(", shard {}/{}", shard.index, shard.count));
        format!("rgrind check{}: {tally}", shard.unwrap_or_default())
    }
}

impl Outcome {
    /// One sentence for each thing that is wrong.
    pub(super) fn complaints(&self) -> Vec<String> {
        let exceeded = self.limits.iter().filter(|verdict| !verdict.passed).map(|verdict| {
            let (old, new) = (Cell::Count(verdict.old), Cell::Count(verdict.new));
            let change = Cell::relative_growth(verdict.old, verdict.new);
            let change = if verdict.old == 0 { String::new() } else { format!(" ({})", change.show()) };
            format!(
                "{} went from {} to {}{change}; its limit is {}",
                verdict.subject(),
                old.show(),
                new.show(),
                verdict.limit
            )
        });
        self.error.iter().cloned().chain(exceeded).collect()
    }

    /// Adds what went wrong, and the functions that grew.
    pub(super) fn explain<'a>(&'a self, document: &mut Document<'a>) {
        self.complaints().into_iter().for_each(|complaint| document.sentence(complaint, Tone::Plain));
        if !self.output.is_empty() {
            document.verbatim(&self.output);
        }
        if self.status == Status::Regressed && self.functions.is_empty() {
            document.sentence(
                "No function that the baseline records has grown; --keep-profiles keeps them all.",
                Tone::Faint,
            );
        }
        document.table(growth_table("Self", "Function", &self.functions));
        document.table(growth_table("Inclusive", "Called through", &self.callers));
    }
}

fn growth_table<'a>(cost: &str, noun: &str, rows: &'a [Growth]) -> TableOf<'a, &'a Growth> {
    let mut table = TableOf::<&Growth>::new(None, rows.iter().collect());
    table.shown(cost, |&growth| Cell::word(&growth.event));
    change_columns(&mut table, |growth| [growth.old, Some(growth.new)]);
    table.shown(noun, |&growth| Cell::name(&growth.name));
    table.shown("Where", |&growth| growth.place.as_ref().map(Cell::name));
    table
}

fn overview(outcomes: &[Outcome]) -> TableOf<'_, Line<'_>> {
    let lines = outcomes.iter().flat_map(|outcome| {
        let verdicts = outcome.limits.iter().map(Some).chain(outcome.limits.is_empty().then_some(None));
        verdicts.map(move |verdict| Line { outcome, verdict })
    });
    let mut table = TableOf::new(None, lines.collect());
    table.shown("Benchmark", |line| Cell::name(&line.outcome.name));
    table.shown("Event", |line| line.subject().map(Cell::name));
    change_columns(&mut table, Line::counts);
    table.shown("Limit", |line| line.verdict.map(|verdict| Cell::word(&verdict.limit)));
    table.shown("Result", |line| {
        line.verdict.map_or(Cell::Word(line.outcome.status.word().into(), line.outcome.status.tone()), Verdict::cell)
    });
    table
}
