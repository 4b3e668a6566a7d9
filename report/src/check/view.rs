//! The results of a check, for people.

use super::outcome::{Growth, Lineage};
use super::results::Reference;
use super::{Outcome, Results, Status, kept};
use crate::diff::Verdict;
use crate::diff::change_columns;
use crate::document::{Cell, Document, TableOf, Tone};
use crate::reasons;

/// What there is to say about a benchmark, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Error,
    Regressed,
    /// It is within its limits, but its count may hide a regression.
    Doubtful,
    Improved,
    New,
    Renamed,
    Removed,
    Updated,
    /// It is within its limits, or has none.
    Passed,
}

impl Standing {
    fn word(self) -> &'static str {
        match self {
            Self::Error => Status::Error.word(),
            Self::Regressed => Status::Regressed.word(),
            Self::Doubtful => "doubtful",
            Self::Improved => "improved",
            Self::New => "new",
            Self::Renamed => "renamed",
            Self::Removed => "removed",
            Self::Updated => Status::Updated.word(),
            Self::Passed => Status::Passed.word(),
        }
    }

    fn tone(self) -> Tone {
        match self {
            Self::Error | Self::Regressed => Tone::Bad,
            Self::Doubtful | Self::New | Self::Renamed | Self::Removed => Tone::Notable,
            Self::Improved | Self::Updated | Self::Passed => Tone::Good,
        }
    }
}

/// A row of the overview: a limit, or for want of one the first total.
pub(super) struct Line<'a> {
    outcome: &'a Outcome,
    verdict: Option<&'a Verdict>,
}

impl<'a> Line<'a> {
    fn subject(&self) -> Option<String> {
        self.verdict.map(Verdict::subject).or(self.outcome.totals.first().map(|total| total.event.clone()))
    }

    fn counts(&self) -> [Option<u64>; 2] {
        match (self.verdict, self.outcome.totals.first(), &self.outcome.lineage) {
            (Some(verdict), _, lineage) => [Some(verdict.old).filter(|_| lineage.is_none()), Some(verdict.new)],
            (None, Some(total), _) => [total.old, Some(total.new)],
            (None, None, &Some(Lineage::Removed { instructions })) => [instructions, None],
            (None, None, _) => [None; 2],
        }
    }

    fn result(&self) -> Cell<'a> {
        let standing = self.outcome.standing();
        match (self.verdict, &self.outcome.lineage) {
            (Some(verdict), _) if !verdict.passed => verdict.cell(),
            _ if standing == Standing::Doubtful => Cell::Word(standing.word().into(), standing.tone()),
            (Some(verdict), None) if verdict.new < verdict.old => Cell::Word("improved".into(), Tone::Good),
            (Some(verdict), None) => verdict.cell(),
            (_, Some(Lineage::Renamed { from })) => Cell::Word(format!("renamed from {from}").into(), standing.tone()),
            _ => Cell::Word(standing.word().into(), standing.tone()),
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
}

impl Results {
    /// An overview, the details of whatever failed, and a closing sentence.
    pub fn document(&self) -> Document<'_> {
        let mut document = Document::default();
        self.add_table(&mut document, self.benchmarks.iter().collect());
        for outcome in self.benchmarks.iter().filter(|outcome| outcome.status >= Status::Regressed) {
            document.heading(format!("{}: {}", outcome.name, outcome.status.word()));
            outcome.explain(&mut document);
        }
        self.warnings().for_each(|text| document.sentence(text, Tone::Notable));
        document.heading(self.tally());
        self.advice().into_iter().for_each(|text| document.sentence(text, Tone::Faint));
        document
    }

    pub(super) fn count(&self, status: Status) -> usize {
        self.benchmarks.iter().filter(|outcome| outcome.status == status).count()
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let named = self.benchmarks.iter().flat_map(|it| it.warnings.iter().map(|text| format!("{}: {text}", it.name)));
        named.chain(self.notes.iter().cloned())
    }

    pub(super) fn add_table<'a>(&self, document: &mut Document<'a>, outcomes: Vec<&'a Outcome>) {
        match self.reference {
            Reference::LastRun => document.table(counts(outcomes)),
            _ => document.table(overview(outcomes)),
        }
    }

    /// The verdict, in one line.
    pub(super) fn tally(&self) -> String {
        let mut standings: Vec<_> = self.benchmarks.iter().map(Outcome::standing).collect();
        standings.sort();
        let phrase = |same: &[Standing]| match (same[0], same.len()) {
            (Standing::Error, count @ 2..) => format!("{count} errors"),
            (Standing::Passed, count) if self.reference == Reference::LastRun => format!("{count} measured"),
            (standing, count) => format!("{count} {}", standing.word()),
        };
        let phrases: Vec<_> = standings.chunk_by(|a, b| a == b).map(phrase).collect();
        let tally = if phrases.is_empty() { "no benchmarks".into() } else { phrases.join(", ") };
        let command = match &self.reference {
            Reference::Baselines => "check".into(),
            Reference::LastRun => "bench".into(),
            Reference::Commit { revision, commit } => format!("check against {revision} ({commit})"),
        };
        let shard = self.shard.map(|shard| format!(", shard {}/{}", shard.index, shard.count)).unwrap_or_default();
        let warnings = match self.warnings().count() {
            0 => String::new(),
            1 => "; 1 warning".into(),
            count => format!("; {count} warnings"),
        };
        format!("rgrind {command}{shard}: {tally}{warnings}")
    }

    /// What to do next.
    pub(super) fn advice(&self) -> Option<String> {
        let has_regressed = self.status() == Status::Regressed;
        match &self.reference {
            Reference::Baselines if has_regressed => {
                Some("If the growth is intended, run rgrind check --update and commit the baselines.".into())
            }
            Reference::Commit { .. } if has_regressed => Some(
                "To see the lines that grew, add --keep-profiles FOLDER, and give a benchmark's files in FOLDER/base and \
                 FOLDER to rgrind diff."
                    .into(),
            ),
            Reference::LastRun if self.count(Status::Passed) > 0 => Some(format!(
                "The profiles are in {}: rgrind report NAME shows one, and rgrind diff NAME its change.",
                kept::FOLDER
            )),
            _ => None,
        }
    }
}

impl Outcome {
    pub(super) fn standing(&self) -> Standing {
        let has_fallen = self.limits.iter().any(|it| it.new < it.old) && self.limits.iter().all(|it| it.new <= it.old);
        match (self.status, &self.lineage) {
            (Status::Error, _) => Standing::Error,
            (Status::Regressed, _) => Standing::Regressed,
            (Status::Updated, _) => Standing::Updated,
            (_, Some(Lineage::New)) => Standing::New,
            (_, Some(Lineage::Renamed { .. })) => Standing::Renamed,
            (_, Some(Lineage::Removed { .. })) => Standing::Removed,
            (Status::Passed, None) if self.doubtful => Standing::Doubtful,
            (Status::Passed, None) if has_fallen => Standing::Improved,
            (Status::Passed, None) => Standing::Passed,
        }
    }

    /// One sentence for each thing that is wrong.
    pub(super) fn complaints(&self) -> Vec<String> {
        let exceeded = self.limits.iter().filter(|verdict| !verdict.passed).map(|verdict| match self.lineage {
            Some(_) => {
                format!("{} is {}; its limit is {}", verdict.subject(), Cell::Count(verdict.new).show(), verdict.limit)
            }
            None => verdict.sentence(),
        });
        self.error.iter().cloned().chain(exceeded).chain(self.reason()).chain(self.toolchain.iter().cloned()).collect()
    }

    /// Which part of the cycles has grown, if they are over a limit.
    fn reason(&self) -> Option<String> {
        self.limits.iter().find(|verdict| !verdict.passed && verdict.event == reasons::CYCLES)?;
        let total = |part| self.totals.iter().find(|total| total.event == part);
        let growth = |part| total(part).and_then(|it| Some(i128::from(it.new) - i128::from(it.old?))).unwrap_or(0);
        reasons::sentence(reasons::CYCLE_PARTS.map(growth))
    }

    /// Adds what went wrong, and the functions that grew.
    pub(super) fn explain<'a>(&'a self, document: &mut Document<'a>) {
        self.complaints().into_iter().for_each(|complaint| document.sentence(complaint, Tone::Plain));
        if !self.output.is_empty() {
            document.verbatim(&self.output);
        }
        if self.status == Status::Regressed && self.functions.is_empty() && self.lineage.is_none() {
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
    table.shown("Mostly", |&growth| growth.mostly.as_ref().map(Cell::word));
    table.shown(noun, |&growth| Cell::name(&growth.name));
    table.shown("Where", |&growth| growth.place.as_ref().map(Cell::name));
    table
}

fn overview(outcomes: Vec<&Outcome>) -> TableOf<'_, Line<'_>> {
    let lines = outcomes.into_iter().flat_map(|outcome| {
        let verdicts = outcome.limits.iter().map(Some).chain(outcome.limits.is_empty().then_some(None));
        verdicts.map(move |verdict| Line { outcome, verdict })
    });
    let mut table = TableOf::new(None, lines.collect());
    table.shown("Benchmark", |line| Cell::name(&line.outcome.name));
    table.shown("Event", |line| line.subject().map(Cell::name));
    table.shown("Old", |line| line.counts()[0].map_or(Cell::Absent, Cell::Count));
    table.shown("New", |line| line.counts()[1].map_or(Cell::Absent, Cell::Count));
    add_change(&mut table, Line::counts);
    table.shown("Limit", |line| line.verdict.map(|verdict| Cell::word(&verdict.limit)));
    table.shown("Result", Line::result);
    table
}

/// A column for each event, and the change of the first.
fn counts(outcomes: Vec<&Outcome>) -> TableOf<'_, &Outcome> {
    let mut events: Vec<&str> = Vec::new();
    for total in outcomes.iter().flat_map(|outcome| &outcome.totals) {
        events.extend((!events.contains(&total.event.as_str())).then_some(total.event.as_str()));
    }
    let mut table = TableOf::<&Outcome>::new(None, outcomes);
    table.shown("Benchmark", |&outcome| Cell::name(&outcome.name));
    for (place, event) in events.into_iter().enumerate() {
        let heading = if event == "Ir" { "Instructions" } else { event };
        table.shown(heading, move |outcome| {
            outcome.totals.iter().find(|it| it.event == event).map(|it| Cell::Count(it.new))
        });
        if place == 0 {
            add_change(&mut table, |outcome| outcome.totals.first().map_or([None; 2], |it| [it.old, Some(it.new)]));
        }
    }
    table.shown("Result", |outcome| (outcome.status == Status::Error).then(|| Cell::Word("error".into(), Tone::Bad)));
    table
}

/// Adds the change between two counts, in the rows that have both.
fn add_change<'a, R: 'a>(table: &mut TableOf<'a, R>, counts: impl Fn(&R) -> [Option<u64>; 2] + Copy + 'a) {
    let both = move |row: &R| counts(row)[0].zip(counts(row)[1]);
    table.shown("Change", move |row| both(row).map(|(old, new)| Cell::Growth(i128::from(new) - i128::from(old))));
    table.shown("%", move |row| both(row).map(|(old, new)| Cell::relative_growth(old, new)));
}
