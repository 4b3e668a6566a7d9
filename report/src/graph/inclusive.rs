//! Inclusive cost: what was spent while a node was on the stack, counted once.
//!
//! A node's own cost plus that of its calls to other nodes is exactly this, unless one of those calls comes back to
//! it. Recorded stacks settle that case. Without them, several upper bounds hold, and the least is taken.

use super::CallGraph;
use super::cycles::cycles;
use crate::names::split_context;
use callgraph::profile::Costs;
use outfmt::add_costs;
use rustc_hash::FxHashMap;

/// How many steps may go into sharpening the bounds of groups: about a second.
const SEARCH_BUDGET: usize = 100_000_000;

/// Lowers each of `costs` to its `limit`.
pub fn cap(costs: &mut Costs, limit: &[u64]) {
    for (index, cost) in costs.iter_mut().enumerate() {
        *cost = (*cost).min(limit.get(index).copied().unwrap_or(0));
    }
}

pub fn of_functions(graph: &mut CallGraph) {
    from_edges_or_stacks(graph);
    if graph.nodes.iter().all(|node| node.cycle.is_none()) || !separates_recursion(graph) {
        return;
    }
    // `f` is on a stack at most once where deeper activations are named `f'2`, and these lie within it.
    let mut depths: FxHashMap<_, (u32, Costs)> = FxHashMap::default();
    for node in &graph.nodes {
        let (name, depth) = split_context(node.name);
        let (deepest, outermost) = depths.entry((name, node.file, node.object)).or_default();
        *deepest = depth.max(*deepest);
        if depth == 1 {
            add_costs(outermost, &node.inclusive);
        }
    }
    for node in graph.nodes.iter_mut().filter(|node| node.cycle.is_some()) {
        let (name, depth) = split_context(node.name);
        let (deepest, outermost) = &depths[&(name, node.file, node.object)];
        node.is_never_reentered = depth == 1 || depth < *deepest;
        node.is_bound &= !node.is_never_reentered;
        if node.is_bound && !outermost.is_empty() {
            cap(&mut node.inclusive, outermost);
        }
    }
}

pub fn of_groups(groups: &mut CallGraph, functions: &CallGraph) {
    if from_edges_or_stacks(groups) {
        return;
    }
    let mut members = vec![Vec::new(); groups.nodes.len()];
    for (function, &group) in groups.node_of.iter().enumerate() {
        members[group].push(function);
    }
    let (separates_recursion, roots) = (separates_recursion(functions), functions.roots());
    let mut searches_left = SEARCH_BUDGET / (functions.nodes.len() + functions.edges.len()).max(1) / 2;
    for (node, members) in groups.nodes.iter_mut().zip(&members).filter(|(node, _)| node.is_bound) {
        let (costs, is_bound) = match outermost_contexts(functions, members, separates_recursion) {
            Some(sum) => sum,
            None if searches_left == 0 => continue,
            None => {
                searches_left -= 1;
                entries(functions, members, &roots)
            }
        };
        cap(&mut node.inclusive, &costs);
        node.is_bound = is_bound;
    }
}

/// Marks cycles and gives every node a first answer. Returns whether all answers are exact.
fn from_edges_or_stacks(graph: &mut CallGraph) -> bool {
    for node in 0..graph.nodes.len() {
        let mut costs = graph.nodes[node].own.clone();
        graph
            .callees(node)
            .iter()
            .filter(|edge| edge.callee != node)
            .for_each(|edge| add_costs(&mut costs, &edge.costs));
        cap(&mut costs, &graph.totals);
        graph.nodes[node].inclusive = costs;
    }
    let cycles = cycles(graph);
    for (members, number) in cycles.iter().zip(1..) {
        members.iter().for_each(|&member| graph.nodes[member].cycle = Some(number));
        // Nothing that leaves a cycle comes back, so the cost of the whole is exact.
        let mut whole = Costs::new();
        for &member in members {
            add_costs(&mut whole, &graph.nodes[member].own);
            let leaving = graph.callees(member).iter().filter(|edge| !graph.is_in_cycle(edge));
            leaving.for_each(|edge| add_costs(&mut whole, &edge.costs));
        }
        for &member in members {
            cap(&mut graph.nodes[member].inclusive, &whole);
            graph.nodes[member].is_bound = true;
        }
    }
    cycles.is_empty() || from_stacks(graph)
}

/// Sets exact costs from recorded stacks, if they cover the whole profile.
fn from_stacks(graph: &mut CallGraph) -> bool {
    if !graph.has_stacks() {
        return false;
    }
    let (stacks, forest) = (&graph.profile.stacks, graph.forest());
    for node in &mut graph.nodes {
        (node.inclusive, node.is_bound) = (Costs::new(), false);
    }
    let mut activations = vec![0u32; graph.nodes.len()];
    let mut work: Vec<(usize, bool)> = forest.roots.iter().map(|&root| (root, true)).collect();
    while let Some((place, is_entering)) = work.pop() {
        let node = graph.node_of(stacks[place].function);
        if !is_entering {
            activations[node] -= 1;
            continue;
        }
        if activations[node] == 0 {
            add_costs(&mut graph.nodes[node].inclusive, &forest.inclusive[place]);
        }
        activations[node] += 1;
        work.push((place, false));
        work.extend(forest.children[place].iter().map(|&child| (child, true)));
    }
    true
}

fn separates_recursion(functions: &CallGraph) -> bool {
    functions.nodes.iter().any(|node| split_context(node.name).1 > 1)
}

/// If `members` are the contexts of one function, the cost of the outermost ones, and whether that is only a bound.
fn outermost_contexts(functions: &CallGraph, members: &[usize], separates_recursion: bool) -> Option<(Costs, bool)> {
    let identity = |member: usize| {
        let node = &functions.nodes[member];
        (split_context(node.name).0, node.file, node.object)
    };
    if let [only] = members {
        return Some((functions.nodes[*only].inclusive.clone(), functions.nodes[*only].is_bound));
    }
    if !separates_recursion || members.iter().any(|&member| identity(member) != identity(members[0])) {
        return None;
    }
    let nodes = members.iter().map(|&member| &functions.nodes[member]);
    let mut outermost = nodes.filter(|node| split_context(node.name).1 == 1).peekable();
    outermost.peek()?;
    let mut costs = Costs::new();
    outermost.for_each(|node| add_costs(&mut costs, &node.inclusive));
    Some((costs, false))
}

/// The cost of the ways into a group that need not pass through it first, and whether that is only a bound.
fn entries(functions: &CallGraph, members: &[usize], roots: &[usize]) -> (Costs, bool) {
    let mut is_member = vec![false; functions.nodes.len()];
    members.iter().for_each(|&member| is_member[member] = true);
    let is_before = reach(functions, roots, |node| !is_member[node]);
    let is_after = reach(functions, members, |_| true);

    let (mut costs, mut is_bound) = (Costs::new(), false);
    for &member in members.iter().filter(|&&member| is_before[member]) {
        let node = &functions.nodes[member];
        let mut entering = Costs::new();
        let mut has_callers = false;
        for edge in functions.callers(member).filter(|edge| is_before[edge.caller] && !is_member[edge.caller]) {
            add_costs(&mut entering, &edge.costs);
            is_bound |= is_after[edge.caller];
            has_callers = true;
        }
        if has_callers {
            cap(&mut entering, &node.inclusive);
        } else {
            is_bound |= node.is_bound;
        }
        add_costs(&mut costs, if has_callers { &entering } else { &node.inclusive });
    }
    (costs, is_bound)
}

/// Which nodes can be reached from `starts` through nodes that are `passable`.
fn reach(graph: &CallGraph, starts: &[usize], passable: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut is_reached = vec![false; graph.nodes.len()];
    let mut work = starts.to_vec();
    while let Some(node) = work.pop() {
        if !std::mem::replace(&mut is_reached[node], true) && passable(node) {
            work.extend(graph.callees(node).iter().map(|edge| edge.callee));
        }
    }
    is_reached
}
