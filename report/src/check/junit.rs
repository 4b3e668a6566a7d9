//! The results of a check as JUnit XML, with a test case for each benchmark.

use super::outcome::Lineage;
use super::{Outcome, Results, Status};
use crate::document::{Document, Format, printable};
use std::io::{self, Write};

impl Results {
    /// Writes the XML that GitLab, Jenkins and GitHub's test reporters read.
    pub fn write_junit(&self, out: &mut dyn Write) -> io::Result<()> {
        let (tests, failures, errors) =
            (self.benchmarks.len(), self.count(Status::Regressed), self.count(Status::Error));
        let counts = format!(r#"name="rgrind" tests="{tests}" failures="{failures}" errors="{errors}""#);
        writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>")?;
        self.benchmarks.iter().try_for_each(|outcome| write_case(out, outcome))?;
        if !self.notes.is_empty() {
            writeln!(out, "    <system-err>{}</system-err>", escape(&self.notes.join("\n")))?;
        }
        writeln!(out, "  </testsuite>\n</testsuites>")
    }
}

fn write_case(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    writeln!(out, r#"    <testcase classname="rgrind" name="{}">"#, escape(&outcome.name))?;
    if outcome.status >= Status::Regressed {
        let (mut document, mut details) = (Document::default(), Vec::new());
        outcome.explain(&mut document);
        document.write(&mut details, Format::Text { colour: false, width: None })?;
        let tag = if outcome.status == Status::Error { "error" } else { "failure" };
        let (message, details) = (escape(&outcome.complaints().join(". ")), escape(&String::from_utf8_lossy(&details)));
        writeln!(out, r#"      <{tag} message="{message}">{details}</{tag}>"#)?;
    }
    if let Some(Lineage::Removed { .. }) = outcome.lineage {
        writeln!(out, r#"      <skipped message="removed"/>"#)?;
    }
    let lineage = match &outcome.lineage {
        Some(Lineage::New) => Some("new".into()),
        Some(Lineage::Renamed { from }) => Some(format!("renamed from {from}")),
        _ => None,
    };
    let totals = outcome.totals.iter().map(|total| format!("{} {}", total.event, total.new));
    let notes: Vec<_> = totals.chain(lineage).chain(outcome.warnings.iter().cloned()).collect();
    writeln!(out, "      <system-out>{}</system-out>\n    </testcase>", escape(&notes.join("\n")))
}

/// XML cannot hold most control characters, even escaped.
fn escape(text: &str) -> String {
    let text = text.lines().map(printable).collect::<Vec<_>>().join("\n");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
