//! The call graph for Graphviz.

use crate::names::base_name;
use crate::{CallGraph, Metric};
use std::io::{self, Write};

/// Characters of a name on one line of a node, and the most lines that it gets.
const NAME_BOX: (usize, usize) = (48, 4);

/// Writes the functions whose inclusive cost is at least the fraction `least` of the total, and the calls between
/// them that cost a fifth of that.
pub fn write_dot(mut out: impl Write, graph: &CallGraph, metric: &Metric, least: f64) -> io::Result<()> {
    let (total, threshold) = (metric.count(&graph.totals), 100.0 * least);
    let percent = |costs: &[u64]| 100.0 * metric.count(costs) as f64 / total.max(1) as f64;
    let is_shown = |node: usize| percent(&graph.nodes[node].inclusive) >= threshold;
    let command = graph.profile.header.command.as_deref().unwrap_or("profile");

    writeln!(out, "digraph profile {{")?;
    writeln!(
        out,
        "  graph [label=\"{}\\n{total} {}\", labelloc=t, fontname=Helvetica];",
        label(command),
        label(&metric.name)
    )?;
    writeln!(out, "  node [shape=box, style=\"filled,rounded\", fontname=Helvetica];")?;
    writeln!(out, "  edge [color=gray40, fontname=Helvetica, fontsize=11];")?;
    for (place, node) in graph.nodes.iter().enumerate().filter(|&(place, _)| is_shown(place)) {
        let (own, inclusive) = (percent(&node.own), percent(&node.inclusive));
        let (name, object) = (label(node.name), label(base_name(node.object.unwrap_or_default())));
        let bound = if node.is_bound { "≤" } else { "" };
        let saturation = 0.04 + 0.7 * (own / 100.0).sqrt();
        writeln!(
            out,
            "  f{place} [label=\"{name}\\n{object}\\n{bound}{inclusive:.2}% (self {own:.2}%)\", fillcolor=\"0.06 {saturation:.3} 1\"];"
        )?;
    }
    for edge in (0..graph.nodes.len()).filter(|&node| is_shown(node)).flat_map(|node| graph.callees(node)) {
        let (caller, callee, count, share) = (edge.caller, edge.callee, edge.count, percent(&graph.edge_costs(edge)));
        if is_shown(callee) && share >= threshold / 5.0 {
            let width = 1.0 + share.min(100.0) / 25.0;
            writeln!(out, "  f{caller} -> f{callee} [label=\" {share:.2}%\\n {count}×\", penwidth={width:.2}];")?;
        }
    }
    writeln!(out, "}}")
}

/// Text for a quoted label, wrapped and cut to fit a node. Graphviz reads both backslashes and HTML entities there.
fn label(text: &str) -> String {
    let (width, height) = NAME_BOX;
    let mut label = String::new();
    for (place, character) in text.chars().enumerate() {
        if place == width * height {
            return label + "…";
        }
        if place > 0 && place % width == 0 {
            label.push_str("\\n");
        }
        match character {
            '"' | '\\' => label.extend(['\\', character]),
            '&' => label.push_str("&amp;"),
            _ if character.is_control() => label.push(' '),
            _ => label.push(character),
        }
    }
    label
}
