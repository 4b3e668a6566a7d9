//! The file format of speedscope.

use super::Stacks;
use serde_json::{Value, json};
use std::io::{self, Write};

/// Writes a sampled profile for each metric.
pub fn write_speedscope(mut out: impl Write, stacks: &Stacks) -> io::Result<()> {
    let frames = stacks.frames.iter().map(|frame| match (frame.file, frame.line) {
        ("???", _) => json!({ "name": frame.name }),
        (file, 0) => json!({ "name": frame.name, "file": file }),
        (file, line) => json!({ "name": frame.name, "file": file, "line": line }),
    });
    let file = json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": concat!("rgrind@", env!("CARGO_PKG_VERSION")),
        "name": stacks.profile.header.command.as_deref().unwrap_or("profile"),
        "activeProfileIndex": 0,
        "shared": { "frames": frames.collect::<Vec<_>>() },
        "profiles": (0..stacks.metrics.len()).map(|column| profile(stacks, column)).collect::<Vec<_>>(),
    });
    serde_json::to_writer(&mut out, &file)?;
    writeln!(out)
}

fn profile(stacks: &Stacks, column: usize) -> Value {
    let weighted = stacks.samples().map(|(frames, values)| (frames, values[column]));
    let (samples, weights): (Vec<_>, Vec<_>) = weighted.filter(|&(_, weight)| weight > 0).unzip();
    let note = if stacks.is_estimate() { " (estimated stacks)" } else { "" };
    json!({
        "type": "sampled",
        "name": format!("{}{note}", stacks.metrics[column].name),
        "unit": "none",
        "startValue": 0,
        "endValue": weights.iter().copied().fold(0, u64::saturating_add),
        "samples": samples,
        "weights": weights,
    })
}
