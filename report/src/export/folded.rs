//! Folded stacks, which flamegraph.pl and inferno read.

use super::Stacks;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// Writes a line such as `main;parse;next 120` for each stack, in order, with the value of the first metric.
pub fn write_folded(mut out: impl Write, stacks: &Stacks) -> io::Result<()> {
    let names: Vec<_> = stacks.frames.iter().map(|frame| frame_name(frame.name)).collect();
    let mut lines: BTreeMap<Vec<&str>, u64> = BTreeMap::new();
    for (frames, values) in stacks.samples().filter(|(_, values)| values[0] > 0) {
        let sum = lines.entry(frames.into_iter().map(|frame| names[frame].as_str()).collect()).or_default();
        *sum = sum.saturating_add(values[0]);
    }
    lines.iter().try_for_each(|(frames, value)| writeln!(out, "{} {value}", frames.join(";")))
}

/// The format has no escapes: `;` ends a frame, `#` begins a comment, and a last word of digits is a second count.
fn frame_name(name: &str) -> String {
    let mut name = name.trim().replace(';', ":").replace(char::is_control, " ");
    if let Some(space) = name.rfind(' ').filter(|&space| name[space + 1..].parse::<f64>().is_ok()) {
        name.replace_range(space..=space, "_");
    }
    if name.is_empty() || name.starts_with('#') { format!("_{name}") } else { name }
}
