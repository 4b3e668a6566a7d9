//! Who calls whom, and at what cost, between functions or groups of them.

mod cycles;
mod forest;
mod inclusive;

pub(crate) use inclusive::cap;

use crate::names::{class_of, split_context};
use callgraph::profile::{Costs, Function, FunctionIndex, Profile};
use outfmt::add_costs;
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// What a node of a [`CallGraph`] stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// A function in one context, as the profile has it: `f` and `f'2` are apart.
    #[default]
    Function,
    /// A function in all its contexts.
    Name,
    /// The functions of a class, namespace or module.
    Class,
    /// The functions that begin in a source file.
    File,
    /// The functions of an executable or library.
    Object,
}

/// A function or a group of them.
#[derive(Clone, Debug, Default)]
pub struct Node<'p> {
    /// Its name.
    pub name: &'p str,
    /// Its source file, if all members have the same.
    pub file: Option<&'p str>,
    /// Its object, if all members have the same.
    pub object: Option<&'p str>,
    /// What its own instructions cost.
    pub own: Costs,
    /// What was spent while it was on the stack, counted once however often it was there.
    pub inclusive: Costs,
    /// Whether a cycle makes [`Node::inclusive`] an upper bound that the profile cannot sharpen.
    pub is_bound: bool,
    /// How often it was called; for a class, file or object, from outside.
    pub calls: u64,
    /// A number, from 1, that it shares with the other nodes that it both reaches and is reached by.
    pub cycle: Option<u32>,
    /// Whether its name shows that it is never twice on a stack, though it may be in a cycle.
    is_never_reentered: bool,
}

impl Node<'_> {
    /// Whether it has any cost or calls. A profile may also name a function only as the target of a jump.
    pub fn has_run(&self) -> bool {
        self.calls > 0 || self.inclusive.iter().any(|&cost| cost > 0)
    }
}

/// All calls from one node to another.
#[derive(Clone, Debug)]
pub struct Edge {
    /// The place of the calling node in [`CallGraph::nodes`].
    pub caller: usize,
    /// The place of the called node.
    pub callee: usize,
    /// How many calls there were.
    pub count: u64,
    /// The sum of their inclusive costs. Within a cycle, nested calls count repeatedly.
    pub costs: Costs,
}

/// The nodes of a profile and the calls between them.
#[derive(Clone, Debug)]
pub struct CallGraph<'p> {
    /// The profile.
    pub profile: &'p Profile,
    /// Its total of each event.
    pub totals: Costs,
    /// With [`Grouping::Function`], in the order of [`Profile::functions`].
    pub nodes: Vec<Node<'p>>,
    /// In order of caller and callee.
    edges: Vec<Edge>,
    /// Where each node's edges start, and where the last one's end.
    first_edges: Vec<usize>,
    /// Places in `edges`, in order of callee.
    incoming: Vec<usize>,
    node_of: Vec<usize>,
}

impl<'p> CallGraph<'p> {
    /// The graph of `profile`, with a node for each group.
    pub fn new(profile: &'p Profile, grouping: Grouping) -> Self {
        let text = |name| profile.names.text(name);
        let functions = Self::of_functions(profile);
        let whole = |name: &'p str| (name, ());
        let mut graph = match grouping {
            Grouping::Function => return functions,
            Grouping::Name => return functions.group(|f| (split_context(text(f.name)).0, (f.object, f.file))),
            Grouping::Class => functions.group(|f| whole(class_of(text(f.name)).unwrap_or("(no class)"))),
            Grouping::File => functions.group(|f| whole(text(f.file))),
            Grouping::Object => functions.group(|f| whole(text(f.object))),
        };
        for edge in graph.edges.iter().filter(|edge| edge.caller == edge.callee) {
            graph.nodes[edge.caller].calls = graph.nodes[edge.caller].calls.saturating_sub(edge.count);
        }
        graph
    }

    fn of_functions(profile: &'p Profile) -> Self {
        let nodes = profile.functions.iter().map(|function| {
            let mut own = Costs::new();
            function.lines.iter().for_each(|line| add_costs(&mut own, &line.costs));
            let [name, file, object] = [function.name, function.file, function.object].map(|n| profile.names.text(n));
            Node { name, file: Some(file), object: Some(object), own, ..Node::default() }
        });
        let edges = profile.functions.iter().enumerate().flat_map(|(caller, function)| {
            let calls = function.calls.iter();
            calls.map(move |call| Edge {
                caller,
                callee: call.callee.0 as usize,
                count: call.count,
                costs: call.costs.clone(),
            })
        });
        let mut graph = Self::link(profile, nodes.collect(), edges.collect(), (0..profile.functions.len()).collect());
        inclusive::of_functions(&mut graph);
        graph
    }

    /// Joins the functions to which `key` gives the same name and the same second value.
    ///
    /// `self` must have been made with [`Grouping::Function`].
    pub fn group<K: Hash + Eq>(&self, mut key: impl FnMut(&'p Function) -> (&'p str, K)) -> Self {
        let (mut nodes, mut places) = (Vec::<Node>::new(), FxHashMap::default());
        let mut node_of = Vec::with_capacity(self.nodes.len());
        for (function, member) in self.profile.functions.iter().zip(&self.nodes) {
            let (name, rest) = key(function);
            let place = *places.entry((name, rest)).or_insert_with(|| {
                nodes.push(Node { name, file: member.file, object: member.object, ..Node::default() });
                nodes.len() - 1
            });
            let node = &mut nodes[place];
            add_costs(&mut node.own, &member.own);
            node.file.take_if(|file| Some(*file) != member.file);
            node.object.take_if(|object| Some(*object) != member.object);
            node_of.push(place);
        }
        let edges = self.edges.iter();
        let edges =
            edges.map(|edge| Edge { caller: node_of[edge.caller], callee: node_of[edge.callee], ..edge.clone() });
        let mut graph = Self::link(self.profile, nodes, edges.collect(), node_of);
        inclusive::of_groups(&mut graph, self);
        graph
    }

    fn link(profile: &'p Profile, mut nodes: Vec<Node<'p>>, mut edges: Vec<Edge>, node_of: Vec<usize>) -> Self {
        edges.sort_by_key(|edge| (edge.caller, edge.callee));
        edges.dedup_by(|next, kept| {
            let is_repeat = (next.caller, next.callee) == (kept.caller, kept.callee);
            if is_repeat {
                kept.count = kept.count.saturating_add(next.count);
                add_costs(&mut kept.costs, &next.costs);
            }
            is_repeat
        });
        let mut first_edges = vec![0; nodes.len() + 1];
        for edge in &edges {
            nodes[edge.callee].calls = nodes[edge.callee].calls.saturating_add(edge.count);
            first_edges[edge.caller + 1] += 1;
        }
        for node in 0..nodes.len() {
            first_edges[node + 1] += first_edges[node];
        }
        let mut incoming: Vec<usize> = (0..edges.len()).collect();
        incoming.sort_by_key(|&edge| edges[edge].callee);
        let mut totals = Costs::from_elem(0, profile.events.len());
        nodes.iter().for_each(|node| add_costs(&mut totals, &node.own));
        Self { profile, totals, nodes, edges, first_edges, incoming, node_of }
    }

    /// The place in [`CallGraph::nodes`] of the node that `function` belongs to.
    pub fn node_of(&self, function: FunctionIndex) -> usize {
        self.node_of[function.0 as usize]
    }

    /// The calls that `node` makes.
    pub fn callees(&self, node: usize) -> &[Edge] {
        &self.edges[self.first_edges[node]..self.first_edges[node + 1]]
    }

    /// The calls that `node` receives.
    pub fn callers(&self, node: usize) -> impl Iterator<Item = &Edge> {
        let first = self.incoming.partition_point(|&edge| self.edges[edge].callee < node);
        self.incoming[first..].iter().map(|&edge| &self.edges[edge]).take_while(move |edge| edge.callee == node)
    }

    /// What the calls of `edge` cost, with nested calls counted no higher than either end allows.
    pub fn edge_costs(&self, edge: &Edge) -> Costs {
        let mut costs = edge.costs.clone();
        if self.is_in_cycle(edge) {
            cap(&mut costs, &self.nodes[edge.caller].inclusive);
            cap(&mut costs, &self.nodes[edge.callee].inclusive);
        }
        costs
    }

    /// Whether [`CallGraph::edge_costs`] may be too high, as it is unless an end is known never to recur.
    pub fn is_edge_bound(&self, edge: &Edge) -> bool {
        let is_once = |node: usize| self.nodes[node].is_never_reentered;
        edge.caller == edge.callee || (self.is_in_cycle(edge) && !is_once(edge.caller) && !is_once(edge.callee))
    }

    /// Whether the profile records any call.
    pub fn has_calls(&self) -> bool {
        !self.edges.is_empty()
    }

    /// Whether a call of `edge` may happen inside another.
    pub fn is_in_cycle(&self, edge: &Edge) -> bool {
        let cycle = self.nodes[edge.caller].cycle;
        edge.caller == edge.callee || (cycle.is_some() && cycle == self.nodes[edge.callee].cycle)
    }

    /// The nodes that nothing outside their own cycle calls. Of such a cycle, the costliest node stands for all.
    pub fn roots(&self) -> Vec<usize> {
        let mut is_called = vec![false; self.nodes.len()];
        let mut leaders: FxHashMap<u32, Option<usize>> = FxHashMap::default();
        for edge in self.edges.iter().filter(|edge| !self.is_in_cycle(edge)) {
            is_called[edge.callee] = true;
            leaders.extend(self.nodes[edge.callee].cycle.map(|cycle| (cycle, None)));
        }
        let mut roots = Vec::new();
        for (place, node) in self.nodes.iter().enumerate().filter(|&(place, _)| !is_called[place]) {
            match node.cycle.map(|cycle| leaders.entry(cycle).or_insert(Some(place))) {
                None => roots.push(place),
                Some(Some(leader)) if node.inclusive > self.nodes[*leader].inclusive => *leader = place,
                Some(_) => {}
            }
        }
        roots.extend(leaders.into_values().flatten());
        roots.sort_unstable();
        roots
    }
}
