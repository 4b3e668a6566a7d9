//! Whole call stacks with their self costs, which all formats but DOT are made of.

use super::estimate::estimate;
use crate::names::split_context;
use crate::{CallGraph, Metric};
use callgraph::profile::{Costs, Profile};
use outfmt::add_costs;
use rustc_hash::FxHashMap;

/// A function in all its contexts: `f` and `f'2` are one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Frame<'p> {
    pub name: &'p str,
    pub file: &'p str,
    pub object: &'p str,
    /// The first line of its file on which it has cost, or 0.
    pub line: u32,
}

#[derive(Debug)]
struct Node {
    parent: Option<usize>,
    frame: usize,
    depth: usize,
    /// One for each metric.
    values: Costs,
}

/// The stacks of a profile, measured by some metrics. Each function's self cost is exact even if they are estimated.
#[derive(Debug)]
pub struct Stacks<'p> {
    pub(super) profile: &'p Profile,
    pub(super) metrics: &'p [Metric],
    pub(super) frames: Vec<Frame<'p>>,
    /// For each function of the profile.
    frame_of: Vec<usize>,
    nodes: Vec<Node>,
    children: FxHashMap<(Option<usize>, usize), usize>,
    is_estimate: bool,
    is_cut: bool,
}

impl<'p> Stacks<'p> {
    /// These formats spell every stack out, so their size grows with the square of the depth. A deeper stack keeps
    /// its outermost frames and its innermost one.
    pub const DEEPEST: usize = 1000;

    /// The recorded stacks if they cover the profile, or else an estimate. `graph` must be one of functions.
    pub fn new(graph: &CallGraph<'p>, metrics: &'p [Metric]) -> Self {
        let profile = graph.profile;
        let mut recorded = Costs::from_elem(0, graph.totals.len());
        profile.stacks.iter().for_each(|node| add_costs(&mut recorded, &node.costs));
        let (frames, frame_of) = frames(profile);
        let (nodes, children, is_estimate) = (Vec::new(), FxHashMap::default(), recorded != graph.totals);
        let mut stacks = Self { profile, metrics, frames, frame_of, nodes, children, is_estimate, is_cut: false };
        if is_estimate {
            (0..metrics.len()).for_each(|column| estimate(graph, column, &mut stacks));
        } else {
            stacks.add_recorded();
        }
        stacks
    }

    /// Whether the stacks were estimated from caller-callee pairs.
    pub fn is_estimate(&self) -> bool {
        self.is_estimate
    }

    /// Whether any stack was deeper than [`Self::DEEPEST`].
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    fn add_recorded(&mut self) {
        let mut places: Vec<usize> = Vec::with_capacity(self.profile.stacks.len());
        for node in &self.profile.stacks {
            let place = self.push(node.parent.map(|parent| places[parent.0 as usize]), node.function.0 as usize);
            for (column, metric) in self.metrics.iter().enumerate() {
                self.charge(place, column, metric.count(&node.costs));
            }
            places.push(place);
        }
    }

    /// The stack that has `function` on top of `parent`.
    pub(super) fn push(&mut self, mut parent: Option<usize>, function: usize) -> usize {
        if let Some(full) = parent.filter(|&parent| self.nodes[parent].depth == Self::DEEPEST) {
            (parent, self.is_cut) = (self.nodes[full].parent, true);
        }
        let frame = self.frame_of[function];
        *self.children.entry((parent, frame)).or_insert_with(|| {
            let depth = parent.map_or(0, |parent| self.nodes[parent].depth) + 1;
            self.nodes.push(Node { parent, frame, depth, values: Costs::from_elem(0, self.metrics.len()) });
            self.nodes.len() - 1
        })
    }

    pub(super) fn charge(&mut self, stack: usize, column: usize, value: u64) {
        let sum = &mut self.nodes[stack].values[column];
        *sum = sum.saturating_add(value);
    }

    /// Each stack that has self cost: its frames, outermost first, and its value for each metric.
    pub(super) fn samples(&self) -> impl Iterator<Item = (Vec<usize>, &[u64])> {
        self.nodes.iter().filter(|node| node.values.iter().any(|&value| value > 0)).map(|node| {
            let upwards = std::iter::successors(Some(node), |node| Some(&self.nodes[node.parent?]));
            let mut frames: Vec<_> = upwards.map(|node| node.frame).collect();
            frames.reverse();
            (frames, &node.values[..])
        })
    }
}

/// The distinct frames, and that of each function.
fn frames(profile: &Profile) -> (Vec<Frame<'_>>, Vec<usize>) {
    let (mut frames, mut places) = (Vec::new(), FxHashMap::default());
    let frame_of = profile.functions.iter().map(|function| {
        let [name, file, object] = [function.name, function.file, function.object].map(|name| profile.names.text(name));
        let name = split_context(name).0;
        *places.entry((name, file, object)).or_insert_with(|| {
            let positions = function.lines.iter().map(|line| line.position);
            let lines = positions.filter(|at| at.file == function.file && at.line > 0).map(|at| at.line);
            frames.push(Frame { name, file, object, line: lines.min().unwrap_or(0) });
            frames.len() - 1
        })
    });
    let frame_of = frame_of.collect();
    (frames, frame_of)
}
