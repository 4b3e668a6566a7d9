//! The results of a check as a comment on a pull request: the verdict first, then what changed.

use super::results::Reference;
use super::view::Standing;
use super::{Outcome, Results, Status};
use crate::document::{Document, Format, Tone};
use std::io::{self, Write};

/// GitHub refuses a comment of more than 65,536 characters. This leaves room for a workflow's own lines.
const MOST_BYTES: usize = 60_000;

/// How many entries of each list are shown.
#[derive(Clone, Copy)]
struct Room {
    unchanged: usize,
    explained: usize,
    changed: usize,
}

impl Room {
    /// Gives up the least important entries first.
    fn less(self) -> Option<Self> {
        const FEW: usize = 5;
        Some(match self {
            Self { unchanged: 1.., .. } => Self { unchanged: 0, ..self },
            Self { explained, .. } if explained > FEW => Self { explained: explained / 2, ..self },
            Self { changed, .. } if changed > 4 * FEW => Self { changed: changed * 3 / 4, ..self },
            Self { explained: 1.., .. } => Self { explained: self.explained - 1, ..self },
            Self { changed: 1.., .. } => Self { changed: self.changed / 2, ..self },
            _ => return None,
        })
    }
}

impl Results {
    /// Writes Markdown that fits in a comment on GitHub or GitLab. It says what it has left out for that.
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let all = self.benchmarks.len().max(self.warnings().count());
        let mut room = Room { unchanged: all, explained: all, changed: all };
        loop {
            let mut bytes = Vec::new();
            self.comment(room).write(&mut bytes, Format::Markdown)?;
            match room.less().filter(|_| bytes.len() > MOST_BYTES) {
                Some(less) => room = less,
                None => return out.write_all(&bytes),
            }
        }
    }

    fn comment(&self, room: Room) -> Document<'_> {
        let is_first_run =
            |outcome: &Outcome| self.reference == Reference::LastRun && outcome.relative_change().is_none();
        let (mut changed, unchanged): (Vec<_>, Vec<_>) =
            self.benchmarks.iter().partition(|it| it.has_changed() || is_first_run(it));
        let size = |outcome: &Outcome| outcome.relative_change().unwrap_or(0.0).abs();
        changed.sort_by(|a, b| a.standing().cmp(&b.standing()).then(size(b).total_cmp(&size(a))));
        let failed: Vec<_> = changed.iter().copied().filter(|outcome| outcome.status >= Status::Regressed).collect();

        let mut document = Document::default();
        document.heading(self.tally());
        self.add_table(&mut document, changed.iter().copied().take(room.changed).collect());
        omit(&mut document, changed.len(), room.changed, "benchmarks that changed");
        self.warnings()
            .take(room.changed)
            .for_each(|text| document.sentence(format!("Warning: {text}"), Tone::Notable));
        omit(&mut document, self.warnings().count(), room.changed, "warnings");
        for outcome in failed.iter().take(room.explained) {
            document.heading(format!("{}: {}", outcome.name, outcome.status.word()));
            outcome.explain(&mut document);
        }
        omit(&mut document, failed.len(), room.explained, "explanations");
        if unchanged.len() > room.unchanged {
            document
                .sentence(format!("{} unchanged, which are left out for lack of room.", unchanged.len()), Tone::Faint);
        } else if !unchanged.is_empty() {
            document.folded(format!("{} unchanged", unchanged.len()), |document| self.add_table(document, unchanged));
        }
        self.advice().into_iter().for_each(|text| document.sentence(text, Tone::Faint));
        document
    }
}

fn omit(document: &mut Document, count: usize, shown: usize, what: &str) {
    if count > shown {
        let text =
            format!("{} more {what} are left out for lack of room; the text and JSON formats have all.", count - shown);
        document.sentence(text, Tone::Faint);
    }
}

impl Outcome {
    fn has_changed(&self) -> bool {
        let is_equal = match self.limits.as_slice() {
            [] => self.totals.iter().all(|total| total.old == Some(total.new)),
            limits => limits.iter().all(|verdict| verdict.old == verdict.new),
        };
        !is_equal || !matches!(self.standing(), Standing::Passed | Standing::Updated)
    }

    /// Of the first event.
    fn relative_change(&self) -> Option<f64> {
        self.totals.first().and_then(|total| Some(total.new as f64 / total.old.filter(|&old| old > 0)? as f64 - 1.0))
    }
}
