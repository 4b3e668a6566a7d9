//! The call tree: true if the profile has whole stacks, else unfolded from its pairs of caller and callee.

use super::{BOUND_NOTE, Viewer, bounded};
use crate::Error;
use crate::document::{Cell, Document, TableOf, Tone};
use callgraph::profile::Costs;
use outfmt::add_costs;
use rustc_hash::{FxHashMap, FxHashSet};

/// Deeper rows are indented no further, and show their depth instead.
const DEEPEST_INDENT: usize = 40;

const NOT_A_TRUE_TREE: &str = "A row counts all calls from its parent, whoever called that, so it can cost more than the \
    row above it; profile with --stacks=yes for a true tree.";

/// How much of a tree is shown.
#[derive(Clone, Copy, Debug)]
pub struct TreeLimits {
    /// The most levels below a root.
    pub depth: Option<usize>,
    /// The least share of the whole run that a branch must have, from 0 to 1.
    pub threshold: f64,
}

struct Branch {
    node: usize,
    depth: usize,
    costs: Costs,
    calls: Option<u64>,
    is_bound: bool,
    /// The recorded stacks that it stands for.
    stacks: Vec<usize>,
    remark: Option<&'static str>,
}

impl Branch {
    fn new(node: usize, costs: Costs) -> Self {
        Self { node, depth: 0, costs, calls: None, is_bound: false, stacks: Vec::new(), remark: None }
    }
}

impl<'a> Viewer<'a> {
    /// The tree below the profile's roots, or below what `pattern` matches.
    pub fn tree(&'a self, pattern: Option<&str>, limits: TreeLimits) -> Result<Document<'a>, Error> {
        self.require_calls()?;
        let mut document = self.document();
        let starts = pattern.map(|pattern| self.select(pattern, &mut document)).transpose()?;
        let has_stacks = self.graph.has_stacks();
        let rows = if has_stacks { self.tree_of_stacks(starts, limits) } else { self.tree_of_edges(starts, limits) };
        let has_bounds = rows.iter().any(|row| row.is_bound);

        let mut table = TableOf::new("tree", rows);
        table.data("depth", |row| Cell::Number(row.depth as u64));
        self.cost_columns(&mut table, ("Incl. ", "inclusive"), |row, metric| bounded(metric, &row.costs, row.is_bound));
        table.both("Calls", "calls", |row| row.calls.map(Cell::Count));
        table.shown(self.noun(), |row| {
            let indent = "  ".repeat(row.depth.min(DEEPEST_INDENT));
            let depth = if row.depth > DEEPEST_INDENT { format!("[{}] ", row.depth) } else { String::new() };
            let (name, remark) = (self.graph.nodes[row.node].name, row.remark.unwrap_or_default());
            Cell::Phrase(indent + &depth, name, remark.into(), Tone::Plain)
        });
        self.place_columns(&mut table, |row| row.node);
        table.data("inclusive_is_bound", |row| Cell::Flag(row.is_bound));

        document.fact("from_stacks", has_stacks);
        if !has_stacks {
            document.sentence(NOT_A_TRUE_TREE, Tone::Notable);
        }
        document.table(table);
        if limits.threshold > 0.0 {
            document.sentence(
                format!("Branches under {}% are left out (--threshold).", 100.0 * limits.threshold),
                Tone::Faint,
            );
        }
        if has_bounds {
            document.sentence(BOUND_NOTE, Tone::Faint);
        }
        Ok(document)
    }

    /// Lists branches depth first, on a stack of its own. `children` may leave a remark on the parent.
    fn unfold(
        &self,
        mut roots: Vec<Branch>,
        keeps_roots: bool,
        limits: TreeLimits,
        mut children: impl FnMut(&mut Branch) -> Vec<Branch>,
    ) -> Vec<Branch> {
        let least = limits.threshold * self.weight(&self.graph.totals) as f64;
        let is_large = |branch: &Branch| self.weight(&branch.costs) as f64 >= least;
        let lightest_first = |branches: &mut Vec<Branch>| {
            branches.sort_by_key(|b| (self.weight(&b.costs), std::cmp::Reverse(self.graph.nodes[b.node].name)));
        };
        roots.retain(|root| keeps_roots || is_large(root));
        lightest_first(&mut roots);
        let (mut work, mut rows) = (roots, Vec::new());
        while let Some(mut branch) = work.pop() {
            if limits.depth.is_none_or(|deepest| branch.depth < deepest) {
                let mut below = children(&mut branch);
                below.retain(is_large);
                lightest_first(&mut below);
                work.extend(below.into_iter().map(|child| Branch { depth: branch.depth + 1, ..child }));
            } else if !self.graph.callees(branch.node).is_empty() {
                branch.remark = Some(" … (--depth)");
            }
            rows.push(branch);
        }
        rows
    }

    /// Unfolds each node once, or the tree could grow exponentially.
    fn tree_of_edges(&self, starts: Option<Vec<usize>>, limits: TreeLimits) -> Vec<Branch> {
        let (graph, keeps_roots) = (&self.graph, starts.is_some());
        let roots =
            starts.unwrap_or_else(|| graph.roots()).into_iter().filter(|&node| graph.nodes[node].has_run()).map(
                |node| {
                    let root = &graph.nodes[node];
                    Branch { is_bound: root.is_bound, ..Branch::new(node, root.inclusive.clone()) }
                },
            );
        let mut is_unfolded = vec![false; graph.nodes.len()];
        self.unfold(roots.collect(), keeps_roots, limits, |branch| {
            let edges = graph.callees(branch.node);
            if std::mem::replace(&mut is_unfolded[branch.node], true) {
                branch.remark = (!edges.is_empty()).then_some(" (see above)");
                return Vec::new();
            }
            let children = edges.iter().map(|edge| Branch {
                calls: Some(edge.count),
                is_bound: graph.is_edge_bound(edge),
                ..Branch::new(edge.callee, graph.edge_costs(edge))
            });
            children.collect()
        })
    }

    fn tree_of_stacks(&self, starts: Option<Vec<usize>>, limits: TreeLimits) -> Vec<Branch> {
        let forest = self.graph.forest();
        let node_of = |stack: usize| self.graph.node_of(self.run.profile.stacks[stack].function);
        let join = |stacks: &mut dyn Iterator<Item = usize>| {
            let mut branches: FxHashMap<usize, Branch> = FxHashMap::default();
            for stack in stacks {
                let branch =
                    branches.entry(node_of(stack)).or_insert_with(|| Branch::new(node_of(stack), Costs::new()));
                add_costs(&mut branch.costs, &forest.inclusive[stack]);
                branch.stacks.push(stack);
            }
            branches.into_values().collect::<Vec<_>>()
        };
        let (mut tops, keeps_roots) = (forest.roots.clone(), starts.is_some());
        if let Some(starts) = starts.map(FxHashSet::from_iter) {
            let mut work = std::mem::take(&mut tops);
            while let Some(stack) = work.pop() {
                if starts.contains(&node_of(stack)) { tops.push(stack) } else { work.extend(&forest.children[stack]) }
            }
        }
        self.unfold(join(&mut tops.into_iter()), keeps_roots, limits, |branch| {
            let stacks = std::mem::take(&mut branch.stacks);
            join(&mut stacks.iter().flat_map(|&stack| &forest.children[stack]).copied())
        })
    }
}
