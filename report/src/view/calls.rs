//! The callers and callees of a function.

use super::{BOUND_NOTE, Viewer, bounded};
use crate::Error;
use crate::document::{Cell, Document, TableOf, Tone};
use crate::graph::Edge;
use std::cmp::Reverse;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Callers,
    Callees,
}

impl<'a> Viewer<'a> {
    /// The callers of what one pattern matches, and the callees of what the other does.
    pub fn calls(&'a self, callers_of: Option<&str>, callees_of: Option<&str>) -> Result<Document<'a>, Error> {
        self.require_calls()?;
        let (mut document, mut has_bounds) = (self.document(), false);
        for (side, pattern) in [(Side::Callers, callers_of), (Side::Callees, callees_of)] {
            let Some(pattern) = pattern else { continue };
            let mut nodes = self.select(pattern, &mut document)?;
            let rest = self.cut(&mut nodes);
            for node in nodes {
                has_bounds |= self.neighbours(&mut document, node, side);
            }
            rest.into_iter().for_each(|rest| document.sentence(format!("Matches: {rest}"), Tone::Faint));
        }
        if has_bounds {
            document.sentence(BOUND_NOTE, Tone::Faint);
        }
        Ok(document)
    }

    pub(super) fn require_calls(&self) -> Result<(), Error> {
        let refusal = "the profile has no calls, as Cachegrind's never have; make one with `rgrind PROGRAM`";
        if self.graph.has_calls() { Ok(()) } else { Err(Error::Refused(refusal.into())) }
    }

    /// Adds the table for one side of `node`, and returns whether it shows bounds.
    fn neighbours(&'a self, document: &mut Document<'a>, node: usize, side: Side) -> bool {
        let (graph, subject) = (&self.graph, &self.graph.nodes[node]);
        let (title, key, mut edges): (_, _, Vec<&Edge>) = match side {
            Side::Callers => ("Callers", "callers", graph.callers(node).collect()),
            Side::Callees => ("Callees", "callees", graph.callees(node).iter().collect()),
        };
        let other = move |edge: &&Edge| if side == Side::Callers { edge.caller } else { edge.callee };
        edges.sort_by_cached_key(|edge| (Reverse(self.weight(&graph.edge_costs(edge))), graph.nodes[other(edge)].name));
        let rest = self.cut(&mut edges).or(edges.is_empty().then(|| "None.".into()));
        let has_bounds = edges.iter().any(|edge| graph.is_edge_bound(edge));

        let (metric, place) = (&self.metrics[0], self.whereabouts(subject).map(|place| format!(" ({place})")));
        let (own, inclusive) =
            (Cell::from(metric.value(&subject.own)), bounded(metric, &subject.inclusive, subject.is_bound));
        let (name, place) = (subject.name, place.unwrap_or_default());
        document.heading(format!("{title} of {name}{place}: self {}, inclusive {}", own.show(), inclusive.show()));

        let mut table = TableOf::new(key, edges);
        table.data("of", |_| Cell::name(subject.name));
        self.cost_columns(&mut table, ("", "inclusive"), |edge, metric| {
            bounded(metric, &graph.edge_costs(edge), graph.is_edge_bound(edge))
        });
        table.both("Calls", "calls", |edge| Cell::Count(edge.count));
        table.shown("Per call", |edge| {
            let is_known = edge.count > 0 && metric.per.is_none();
            is_known.then(|| Cell::Average(metric.count(&edge.costs) as f64 / edge.count as f64))
        });
        table.shown(self.noun(), move |edge| Cell::name(graph.nodes[other(edge)].name));
        self.place_columns(&mut table, other);
        table.data("inclusive_is_bound", |edge| Cell::Flag(graph.is_edge_bound(edge)));
        document.table(table);
        rest.into_iter().for_each(|rest| document.sentence(rest, Tone::Faint));
        has_bounds
    }
}
